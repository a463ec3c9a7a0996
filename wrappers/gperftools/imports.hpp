// Changes what one loaded library calls, and leaves the rest of the process alone.
#pragma once

#include <string_view>

namespace mpiprof {

/// Points the library's references to the symbol `name` at `target`. It may have none.
void redirect_import(void* library, std::string_view name, void* target);

}  // namespace mpiprof
