// What mpiprof adds to a profile that gperftools wrote. Other readers skip it.
#pragma once

#include <string_view>

namespace mpiprof {

/// Follows the list of mappings where no library was unloaded while the samples were taken.
inline constexpr std::string_view no_unloads_line = "unloads=0\n";

}  // namespace mpiprof
