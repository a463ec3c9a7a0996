// What a reader is given, and what it fills: the contract between the formats and the importer.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "resolver/bytes/cursor.hpp"
#include "resolver/import/cost_sums.hpp"
#include "resolver/import/interner.hpp"
#include "resolver/model/measurements.hpp"
#include "resolver/model/unwinder.hpp"
#include "wrappers/rundir/call_paths_record.hpp"
#include "wrappers/rundir/process_record.hpp"
#include "wrappers/rundir/tool_table.hpp"

namespace mpiprof {

/// One profiler's file, and what is known of it from outside.
struct ProfileSource {
    Bytes bytes;
    bool file_backed = false;  ///< pages that were read may be given back to the kernel
    std::optional<std::int64_t> modified_ns;
    const Unwinder* unwinder = nullptr;  ///< without one, copied stacks are cut
    bool keeps_idle_modules = false;     ///< also those that no address falls into

    // Only a run directory gives these.
    std::uint32_t pid = 0;
    std::span<const ProcessImage> images;
    std::string boot_id;
};

/// How perf told the kernel what to count. A file that perf did not finish holds this, but not the name.
struct EventCode {
    std::string code;
    bool is_named = false;
};

/// The state of some files of a run. Times are no part of it, since copying a run changes them.
struct RunFingerprint {
    std::uint64_t size = 0;  ///< of all files
    std::uint32_t hash = 0;  ///< of their names and sizes

    bool operator==(const RunFingerprint&) const = default;
};

/// The time that a thread was blocked in one stack.
struct BlockedCost {
    ThreadState state{};
    StreamId stream;
    StackId stack;
    Cost ns = 0;
    std::uint64_t samples = 0;
};

/// All files of one rank, with ids of their own. A reader that meets damage throws MalformedInput,
/// and leaves here all that it could save.
struct Recording {
    Table<Metric> metrics;
    std::map<MetricId, EventCode> event_codes;
    Interner tables;
    CostSums costs;
    CostShape shape = CostShape::flat;
    JobDescription job;
    Rank rank;
    std::vector<Problem> warnings;   ///< they name no rank, so that equal ones can be grouped
    std::optional<Problem> failure;  ///< why profilers' own files gave nothing at all

    // Only a run directory gives these.
    LoadedLibraries libraries;
    RunFingerprint fingerprint;  ///< of the rank's folder, before it was read
    std::vector<BlockedCost> blocked;
    StreamId main_thread;  ///< none where the call paths do not tell
};

/// The reader of one kind of file. wrappers/rundir/tool_table.hpp declares each, and says who writes it.
struct FileFormat {
    std::string_view tool;  ///< is assumed where no run directory names the tool
    /// A profile is known by its content, also outside a run. Null for a log, which is known by its name.
    bool (*recognizes)(Bytes start) = nullptr;
    void (*read)(const ProfileSource& source, Recording& recording) = nullptr;
    bool holds_only_costs = false;
    bool is_text = false;  ///< so that the limit on a line holds
};

/// Deeper stacks are refused. perf keeps 127 frames unless told otherwise, gperftools 254.
inline constexpr std::size_t max_stack_depth = 8192;

/// Of one file: perf's events, or callgrind's.
inline constexpr std::size_t max_event_count = 4096;

}  // namespace mpiprof
