// The names of the frames in a sampled stack that are no code.
#pragma once

#include <string_view>

namespace mpiprof {

inline constexpr std::string_view calls_left_out_name = "[calls left out]";
inline constexpr std::string_view rare_code_name = "[rare functions]";
inline constexpr std::string_view loading_name = "[loading the program]";
inline constexpr std::string_view not_sampled_name = "[not sampled]";

}  // namespace mpiprof
