// The names on which mpiprof-rank and the code inside the program agree.
#pragma once

#include <cstdint>

namespace mpiprof {

/// The variable through which code inside the program finds its rank's folder.
inline constexpr const char* rank_folder_variable = "MPIPROF_RANK_DIR";

/// Set where MPI calls are to be timed.
inline constexpr const char* mpi_timing_variable = "MPIPROF_MPI_TIMING";

/// Set for --no-run, to one of the two values below.
inline constexpr const char* stop_variable = "MPIPROF_STOP";
inline constexpr const char* stop_at_once = "at-once";
inline constexpr const char* stop_behind_script = "behind-script";

/// In the rank's folder: the soname, path and identity of each forced library, each ended by a zero byte.
inline constexpr const char* forced_table_name = "forced.bin";

inline constexpr const char* auditor_name = "libmpiprof-audit.so";
inline constexpr const char* recorder_name = "libmpiprof-preload.so";
inline constexpr const char* dlopen_redirector_name = "libmpiprof-force.so";

inline constexpr const char* static_tls_tunable = "glibc.rtld.optional_static_tls=";

/// The room for static TLS that is asked for beyond the known need. It comes out of every thread's stack.
inline constexpr std::uint64_t static_tls_reserve = 4096;

/// The status of a process that was stopped because a forced library was not the one loaded.
inline constexpr int violation_status = 125;

}  // namespace mpiprof
