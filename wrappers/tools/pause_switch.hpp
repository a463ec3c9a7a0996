// The collector that hears the program's requests to pause and resume, and adds up the part that was
// measured.
#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "wrappers/collector/shared_memory.hpp"
#include "wrappers/rundir/environment.hpp"
#include "wrappers/rundir/shared_blocks.hpp"

namespace mpiprof {

class PauseSwitch : public Collector {
public:
    explicit PauseSwitch(bool start_paused);

    /// Lets a program that runs in `environment` make requests. It waits until `set_paused` has returned.
    void listen(Environment& environment, std::function<void(bool)> set_paused);

    void start(pid_t program) override;
    OwnedDescriptor answer(const Request& request) override;
    void finish(const ProgramEnd& program, RankEnd& end) override;

    PauseBlock& block() const { return *block_; }
    bool never_resumed() const { return block_->started_paused && block_->switches == 1; }

    /// Outside the pauses. The usage is known only after the end.
    std::int64_t measured_ns() const;
    std::optional<Usage> measured_usage() const;

private:
    using Clock = std::chrono::steady_clock;

    void open_interval(const Usage& usage);
    void close_interval(const Usage& usage, Clock::time_point time);

    SharedMemory<PauseBlock> block_;
    std::function<void(bool)> set_paused_;
    std::optional<Clock::time_point> interval_start_;
    Usage usage_at_start_;
    Clock::duration measured_{};
    Usage measured_usage_;
    bool has_ended_ = false;
};

}  // namespace mpiprof
