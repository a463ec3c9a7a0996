// Other viewers have no column for how far a name can be trusted, so it becomes part of the name.
#pragma once

#include <string>

#include "resolver/report/wording.hpp"

namespace mpiprof {

/// "t3fv_32 [code-match]", "solve [unverified]", or the bare name.
inline std::string marked_name(const Symbols& symbols, FunctionId function) {
    const std::string mark = trust_mark(symbols, function);
    return symbols.functions[function].name + (mark.empty() ? "" : " [" + mark + ']');
}

}  // namespace mpiprof
