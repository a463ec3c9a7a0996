// The lines of measured.txt about a rank's memory and cores. Reports keep these structs as tallies, so they
// may grow only at the end.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mpiprof {

struct Record;
struct RecordLine;

/// The name of the series of a rank's resident memory.
inline constexpr std::string_view memory_series = "memory";

/// Whether the kernel killed a process for lack of memory just before the rank failed.
enum class OomKill { unknown, none, counted };

struct MemoryUse {
    std::int64_t peak_bytes = 0;
    std::int64_t shared_bytes = 0;  ///< at most; of files and shared memory, which other ranks may have too
    std::int64_t swapped_bytes = 0;
    std::int64_t limit_bytes = 0;  ///< for all ranks of the host
    bool is_cgroup_limit = false;  ///< else it is the host's memory
    OomKill oom_kill = OomKill::unknown;
};

/// Busy threads that were allowed the same cores.
struct ThreadGroup {
    std::string cpus;
    std::uint32_t threads = 0;
};

/// Lists of cores are written "0,4-7". Amounts of cores are in thousandths.
struct CorePlacement {
    std::string given_cpus;      ///< by the launcher
    std::string allowed_cpus;    ///< to the busy threads
    std::string used_cpus;       ///< on which a busy thread was seen
    std::uint32_t job_cpus = 0;  ///< how many the job may use on this host
    std::int64_t watched_ns = 0;
    std::int64_t run_ns = 0;                ///< of all busy threads
    std::int64_t wait_ns = 0;               ///< for a core, in MPI too, of the thread that waited longest
    std::optional<std::int64_t> quota;      ///< of the cgroup
    std::optional<std::int64_t> load;       ///< of all programs on the allowed cores, if the rank waited
    std::vector<ThreadGroup> busy_threads;  ///< as they were for most of the work
};

void add_memory_line(Record& measured, const MemoryUse& use);
void add_placement_line(Record& measured, const CorePlacement& placement);

/// Nothing for a damaged line.
std::optional<MemoryUse> parse_memory_line(const RecordLine& line);
std::optional<CorePlacement> parse_placement_line(const RecordLine& line);

}  // namespace mpiprof
