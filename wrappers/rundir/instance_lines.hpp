// The lines of measured.txt that hold a rank's sample of MPI instances, each with what the main thread did
// before it. mpi_instances.hpp says how the sample is chosen.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "wrappers/rundir/call_paths_record.hpp"
#include "wrappers/rundir/mpi_instances.hpp"
#include "wrappers/rundir/record.hpp"

namespace mpiprof {

/// Time that the main thread spent on one call path.
struct PathTime {
    std::uint32_t path = 0;  ///< its place in InstanceLines::paths
    ThreadState state = ThreadState::running;
    std::int64_t ns = 0;
};

/// See MpiInstance. Caches store this struct, so it may grow only at its end.
struct KeptInstance {
    InstanceKind kind{};
    bool is_of_main_thread = true;
    bool synchronizes = false;  ///< no member can leave it before all have started it
    std::uint32_t site = 0;     ///< its place in InstanceLines::sites
    std::int32_t peer = 0;
    std::int32_t tag = 0;
    std::uint64_t communicator = 0;
    std::uint64_t number = 0;

    std::int64_t left_ns = 0;
    std::int64_t span_ns = 0;     ///< these three end at `left_ns`; since the instance before it
    std::int64_t request_ns = 0;  ///< since it was started
    std::int64_t call_ns = 0;     ///< since the call that completed it was entered

    // One step of the program: from the start of the span to `step_end_ns`.
    std::int64_t outside_ns = 0;  ///< outside MPI
    std::vector<PathTime> step;   ///< as samples saw it

    std::int64_t started_ns() const { return left_ns - request_ns; }
    std::int64_t entered_ns() const { return left_ns - call_ns; }
    std::int64_t step_end_ns() const { return kind == InstanceKind::send ? started_ns() : entered_ns(); }
    std::size_t pool() const { return InstanceRing::pool_of(kind); }

    /// Whether its times are in order, and small enough to compute with.
    bool is_sound() const;
};

struct InstanceSample {
    std::array<std::uint32_t, 2> levels{lowest_level, lowest_level};  ///< by pool; see is_kept
    std::int64_t period_ns = 0;                                       ///< of the samples of running code
    std::vector<KeptInstance> instances;
};

struct InstanceSite {
    std::uint32_t pid = 0;
    std::string function;
    std::uint64_t return_address = 0;
};

struct InstanceLines {
    InstanceSample sample;
    std::vector<InstanceSite> sites;
    std::vector<PathCall> paths{1};  ///< the first is the empty one
};

/// Drops the instances below the levels, and raises those until the rest is few enough. Each rank of a large
/// job keeps less, since the report adds up what they all have seen.
void thin_instances(InstanceSample& sample, std::uint32_t ranks);

/// Leaves at most `most` entries. Their sum stays, and so does the expected time of each path.
/// `draw` is any number that does not depend on the paths.
void shorten_step(std::vector<PathTime>& step, std::size_t most, std::uint64_t draw);

/// Shortens the steps so that together they take no more room than the instances may.
void shorten_steps(InstanceSample& sample, std::uint32_t ranks);

/// Drops the paths that neither a step nor `others` refers to, and renumbers the rest.
void drop_unused_paths(InstanceLines& lines, std::span<PathTime* const> others = {});

void add_instance_lines(Record& measured, const InstanceLines& lines);

/// Nothing for damaged lines. A record without such lines has no instances.
std::optional<InstanceLines> parse_instance_lines(const Record& measured);

}  // namespace mpiprof
