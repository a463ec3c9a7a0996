// The signal that stands in for a launcher's SIGKILL.
#pragma once

namespace mpiprof {

/// A real-time signal near the top of the range. Programs do not handle it, so they die as abruptly,
/// but valgrind and the driver of gperftools can write their files first. valgrind ignores SIGSTKFLT.
inline constexpr int gentle_kill = 61;

}  // namespace mpiprof
