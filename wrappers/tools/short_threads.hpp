// Gives the samples of short threads their true weight.
//
// The kernel looks at a CPU timer only in its ticks. On a busy core, a new thread begins just after a tick,
// so far fewer short threads are sampled than their time would suggest. But each tells its CPU time when it
// ends. Threads that were started with one function and were about equally long count as one thread that goes
// on: a sample of one of them stands for the time that all have taken since the last.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "wrappers/rundir/sample_block.hpp"

namespace mpiprof {

class ShortThreads {
public:
    struct Sample {
        SampleHead head;
        std::vector<std::uint64_t> stack;
    };

    ShortThreads(std::int64_t tick_ns, std::int64_t period_ns) : tick_ns_{tick_ns}, period_ns_{period_ns} {}

    void note_sample(const SampleHead& head, std::span<const std::uint64_t> stack);

    /// Returns the thread's last sample once more, with the whole periods that its kind is owed, if any.
    std::optional<Sample> note_end(std::uint64_t thread, std::uint64_t routine, std::int64_t cpu_ns);

private:
    std::int64_t tick_ns_;
    std::int64_t period_ns_;
    std::map<std::uint64_t, Sample> last_samples_;  ///< each with the time of all of its thread's samples
    std::map<std::pair<std::uint64_t, std::int64_t>, std::int64_t> owed_ns_;  ///< by routine and ticks
};

}  // namespace mpiprof
