// mpiprof-rank's side of wrappers/rundir/mpi_instances.hpp. It takes the instances out of the program's ring,
// thins them so that they never grow with the run, and gives each the samples of the step that led up to it.
#pragma once

#include <cstdint>
#include <map>
#include <random>
#include <utility>
#include <vector>

#include "wrappers/collector/call_paths.hpp"
#include "wrappers/rundir/instance_lines.hpp"

namespace mpiprof {

/// What the main thread did when. The longer ago it was, the more samples one entry stands for.
class ThreadHistory {
public:
    void add(std::int64_t moment_ns, const PathTime& time);

    std::vector<PathTime> between(std::int64_t from_ns, std::int64_t to_ns) const;

    /// For renumbering the paths.
    std::vector<PathTime*> all();

private:
    struct Entry {
        std::int64_t moment_ns = 0;
        PathTime time;
    };

    void join_old_entries();

    std::vector<Entry> entries_;  ///< by their moments
    std::minstd_rand random_;     // NOLINT(cert-msc32-c,cert-msc51-cpp): equal samples give an equal record
};

class KeptInstances {
public:
    /// Empties the ring of a process, and tells it which instances are still wanted.
    void take(InstanceRing& ring, std::uint32_t pid, std::uint32_t world_size);

    /// At each tick, before `paths` forgets them.
    void take_samples(const CallPaths& paths, Moment now);

    void save(Record& measured);

private:
    void keep(const MpiInstance& instance, std::uint32_t pid);
    std::uint32_t path_of(const PathSample& sample);
    void describe_steps(std::int64_t from_ns, std::int64_t to_ns);

    InstanceLines lines_;
    std::uint32_t world_size_ = 1;
    std::map<std::uint32_t, std::uint64_t> programs_;  ///< by pid: how many have kept instances before it
    std::map<std::pair<std::uint32_t, std::uint64_t>, std::uint32_t> site_numbers_;
    std::map<std::pair<std::uint32_t, CodePlace>, std::uint32_t> path_numbers_;

    ThreadHistory history_;
    std::uint64_t samples_taken_ = 0;
    std::int64_t described_until_ns_ = 0;  ///< the instances that ended before have their steps
};

}  // namespace mpiprof
