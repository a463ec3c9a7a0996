// What mpiprof adds to gperftools' format. Other readers skip it.
#pragma once

#include <cstdint>
#include <string_view>

namespace mpiprof {

inline constexpr std::size_t deepest_sampled_stack = 1024;

/// The outermost address of a stack that is not whole.
inline constexpr std::uintptr_t cut_stack_mark = 1;

/// Precedes the list of mappings where every stack that was cut has that mark.
inline constexpr std::string_view marked_cuts_line = "cuts=marked\n";

/// Follows the list of mappings where each sample ran in the library that the list has at its addresses.
inline constexpr std::string_view no_unloads_line = "unloads=0\n";

}  // namespace mpiprof
