// The kinds of tally and snapshot that the readers produce, as the analyses see them. Caches store these, so
// a kind keeps its name, and its struct may grow only at the end.
#pragma once

#include "resolver/model/tallies.hpp"
#include "wrappers/rundir/count_record.hpp"
#include "wrappers/rundir/crash_record.hpp"

namespace mpiprof {

/// The wall time of one MPI function as called from one place.
struct MpiTiming {
    std::string function;  ///< "MPI_Barrier"
    LocationId call_site;  ///< may be none
    std::uint64_t calls = 0;
    std::int64_t wall_ns = 0;
};
inline constexpr TallyKind<MpiTiming> mpi_tallies{"mpi-calls"};

/// What --tool=stat counted, in the whole program and in each region. A rank without counts has no events.
inline constexpr TallyKind<CountedEvent> event_tallies{"events"};
inline constexpr TallyKind<RatioRule> ratio_tallies{"ratios"};
inline constexpr TallyKind<ScopeCounts> region_tallies{"regions"};

struct SystemCall {
    std::string name;
    std::uint64_t calls = 0;
    std::uint64_t errors = 0;
    std::int64_t wall_ns = 0;
};
inline constexpr TallyKind<SystemCall> system_call_tallies{"system-calls"};

/// Every rank that strace traced has one.
struct TraceEnd {
    std::string fatal_signal;             ///< where a crash ended the trace
    std::vector<std::string> last_calls;  ///< of the thread that crashed, oldest first
};
inline constexpr TallyKind<TraceEnd> trace_end_tallies{"trace-ends"};

/// As valgrind named it when the job ran.
struct NamedFrame {
    std::string function;  ///< empty where it had no name
    std::string module;
    std::string file;
    std::uint32_t line = 0;

    auto operator<=>(const NamedFrame&) const = default;
};

/// One entry of memcheck's log; see MemoryError.
struct LoggedError {
    std::string kind;
    std::string what;
    std::vector<NamedFrame> frames;
    std::string origin;
    std::vector<NamedFrame> origin_frames;
    std::uint64_t count = 0;
    std::uint64_t leaked_bytes = 0;
};
inline constexpr TallyKind<LoggedError> memory_error_tallies{"memory-errors"};

/// The pids of the processes that memcheck checked to their end.
inline constexpr TallyKind<std::uint32_t> checked_process_tallies{"checked-processes"};

/// The kind of the snapshot of a rank's failure. Its details are CrashFacts.
inline constexpr std::string_view crash_snapshot = "crash";

}  // namespace mpiprof
