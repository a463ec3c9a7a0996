// Hears the program's requests to pause and resume, and keeps account of the part that was measured.
#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "wrappers/inject/regions/pause_block.hpp"
#include "wrappers/rundir/environment.hpp"
#include "wrappers/system/shared_memory.hpp"

namespace mpiprof {

class PauseSwitch {
public:
    explicit PauseSwitch(bool start_paused);

    /// Lets a program that runs in `environment` make requests.
    void listen(Environment& environment);

    /// Readable when a request waits; negative before listen.
    int descriptor() const { return listener_.get(); }

    /// The program waits until `set_paused` has returned.
    void serve(const std::function<void(bool)>& set_paused);

    void note_start();
    void note_end(const Usage& usage);

    PauseBlock& block() const { return *block_; }
    bool ever_paused() const { return block_->switches > 0; }
    bool never_resumed() const { return block_->started_paused && block_->switches == 1; }

    /// Outside the pauses. The usage is known only after the end.
    std::int64_t measured_ns() const;
    std::optional<Usage> measured_usage() const;

private:
    using Clock = std::chrono::steady_clock;

    void open_interval(const Usage& usage);
    void close_interval(const Usage& usage);

    SharedMemory<PauseBlock> block_;
    OwnedDescriptor listener_;
    std::optional<Clock::time_point> interval_start_;
    Usage usage_at_start_;
    Clock::duration measured_{};
    Usage measured_usage_;
    bool has_ended_ = false;
};

}  // namespace mpiprof
