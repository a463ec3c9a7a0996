// What a rank's probes and loops have measured. Probes are lines of measured.txt. Loops are measured in a
// second run, and have a record of their own, which then moves into the first.
//
// Caches store these structs as tallies, so add fields only at their ends.
#pragma once

#include <string>
#include <vector>

#include "wrappers/rundir/patch_block.hpp"
#include "wrappers/rundir/record.hpp"

namespace mpiprof {

struct ProbeTimes {
    std::int64_t calls = 0;
    std::int64_t wall_ns = 0;
    std::int64_t min_ns = 0;  ///< both are 0 where no call was timed
    std::int64_t max_ns = 0;
    std::vector<std::int64_t> timed;  ///< by duration class, up to the last that has any

    std::int64_t timed_calls() const;
    ProbeTimes& operator+=(const ProbeTimes& more);
};

struct ProbedFunction {
    std::string name;
    std::string module;
    std::string source_file;
    std::string remark;  ///< why it was refused, or why not all calls were timed
    bool is_refused = false;
    bool is_code_match = false;
    std::uint32_t inlined_copies = 0;
    ProbeTimes times;
};

struct ProbeCaller {
    std::uint32_t pid = 0;
    std::uint64_t return_address = 0;
    std::int64_t calls = 0;
    std::int64_t wall_ns = 0;
};

struct ProbeLine {
    ProbedFunction function;
    std::vector<ProbeCaller> callers;
};

void add_probe_line(Record& measured, const ProbeLine& probe);

/// Nothing where one is damaged.
std::optional<std::vector<ProbeLine>> parse_probe_lines(const Record& measured);

struct TimedLoop {
    std::string key;
    std::string refusal;
    std::vector<std::string> reasons;  ///< by LoopVariant
    std::int64_t instances = 0;        ///< see PatchSlot
    std::int64_t iterations = 0;
    std::int64_t disturbed = 0;
    std::vector<LoopSample> samples;
};

inline constexpr RecordKind timed_loops_kind{"loops.txt", "the times of its loops are missing", {"whole"}};

/// Throws an Error.
void write_timed_loops(const std::filesystem::path& rank_folder, const std::vector<TimedLoop>& loops);

std::vector<TimedLoop> read_timed_loops(const RankFolder& folder, std::vector<Problem>* damage);

}  // namespace mpiprof
