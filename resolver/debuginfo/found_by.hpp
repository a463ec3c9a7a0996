// Those values of Candidate::found_by that code looks for, beside showing them.
#pragma once

namespace mpiprof {

inline constexpr const char* by_own_path = "the file itself";
inline constexpr const char* by_sysroot = "--sysroot";
inline constexpr const char* by_mini_debuginfo = "MiniDebugInfo";
inline constexpr const char* by_debuginfod = "debuginfod";

}  // namespace mpiprof
