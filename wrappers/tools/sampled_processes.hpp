// mpiprof-rank's side of the sampler in wrappers/inject/sampler: what --tool=sample and pprof have in common.
// It lends each process a block, empties the rings, and holds the samples against the kernel's CPU time.
#pragma once

#include <deque>
#include <list>
#include <span>

#include "wrappers/collector/call_tree.hpp"
#include "wrappers/collector/shared_memory.hpp"
#include "wrappers/rundir/sample_block.hpp"
#include "wrappers/tools/recording.hpp"
#include "wrappers/tools/short_threads.hpp"

namespace mpiprof {

/// From its start or exec to its end or next exec.
struct SampledProcess {
    SampledProcess(const Request& request, ShortThreads threads)
        : pid{request.own_pid()}, host_pid{request.sender}, short_threads{std::move(threads)} {}

    /// For a thread as the process numbers it.
    ThreadId thread_id(std::uint64_t thread) const;

    /// The process's clock may be another, in a time namespace.
    Moment moment_of(const SampleHead& head) const;

    std::uint32_t pid;  ///< as it sees itself
    pid_t host_pid;
    ShortThreads short_threads;
    std::int64_t short_threads_ns = 0;  ///< what their samples have gained
    SharedMemory<SampleBlock> block;
    Moment started = std::chrono::steady_clock::now();
    std::int64_t earlier_cpu_ns = 0;  ///< what its CPU clock showed before the exec, as far as is known
    std::int64_t cpu_ns = 0;          ///< its CPU clock, when that was last read
    bool has_begun = false;
};

struct SamplerSettings {
    std::uint32_t frequency = 0;
    std::int64_t quick_samples = 0;  ///< see SampleBlock
    bool by_wall_clock = false;
    bool wants_addresses = false;
};

class SamplerRecording : public ToolRecording {
public:
    explicit SamplerRecording(ToolContext context);

    void set_paused(bool paused) override;
    void stop() override;
    OwnedDescriptor answer(const Request& request) override;
    void tick() override;
    void flush() override;

protected:
    /// For `prepare`.
    void offer_blocks(Environment& environment, const SamplerSettings& settings);

    /// The process has spent `loading_ns` of CPU time before its first timer ran.
    virtual void begin(SampledProcess& /*process*/, std::int64_t /*loading_ns*/) {}
    virtual void take_sample(SampledProcess& process, const SampleHead& head,
                             std::span<const std::uint64_t> stack) = 0;

    /// Any other entry: a number, and text.
    virtual void take_name(SampledProcess& /*process*/, SampleEntry /*kind*/, std::uint64_t /*number*/,
                           std::string_view /*text*/) {}

    /// After its last sample.
    virtual void retire(SampledProcess& process) = 0;

    void empty_ring(SampledProcess& process);

    /// For `finish`. Returns why the profile lacks much of the program's time, if it does.
    std::optional<Problem> end_sampling();

    /// Afterwards: says so where much time lay in the kernel, and the timers had to leave that out.
    void warn_of_kernel_time(RankEnd& end) const;

    /// The CPU time that the kernel has counted and no sample has, beyond what chance explains.
    std::int64_t unsampled_ns() const;

    const ToolContext& context() const { return context_; }
    std::list<SampledProcess>& processes() { return processes_; }  ///< the newest first
    std::int64_t period_ns() const { return period_ns_; }
    bool is_measuring() const { return !is_paused_ && !is_stopped_; }

private:
    OwnedDescriptor add_process(const Request& request);
    void take_entry(SampledProcess& process, SampleEntry kind, std::span<const std::uint64_t> words);
    void end_thread(SampledProcess& process, std::span<const std::uint64_t, 3> words);
    void retire_ended_processes();
    void end_process(SampledProcess& process);
    std::int64_t unseen_kernel_ns() const;
    std::optional<std::string> describe_large_gap(std::int64_t ns) const;
    std::optional<Problem> explain_unsampled_time() const;

    ToolContext context_;
    SamplerSettings settings_;
    std::int64_t tick_ns_ = 0;
    std::int64_t period_ns_ = 0;
    bool by_user_time_ = false;
    bool is_paused_;
    bool is_stopped_ = false;
    bool was_stopped_early_ = false;
    bool was_asked_ = false;  ///< by any process, for its block
    bool has_begun_ = false;  ///< in any process
    bool has_lost_signal_ = false;
    std::list<SampledProcess> processes_;
    std::deque<std::pair<pid_t, std::int64_t>> last_ended_;  ///< with their CPU times; they may have exec'd

    std::int64_t measured_ns_ = 0;  ///< that samples and loading account for, outside the pauses
    std::int64_t missed_ns_ = 0;    ///< of the retired processes, by their own clocks
    std::int64_t lost_ns_ = 0;      ///< the part of that which found a ring full
};

}  // namespace mpiprof
