#include "wrappers/watch/ledger.hpp"

#include <algorithm>

namespace mpiprof {
namespace {

/// The counters of a running thread are at most one tick behind, and no kernel has fewer than 100 a second.
constexpr std::int64_t longest_lag_ns = 10'000'000;

/// Less can wait. This spares a busy thread the question whether it has slept.
constexpr std::int64_t least_off_core_ns = 1'000'000;

std::int64_t pay(std::int64_t& due, std::int64_t kept, std::int64_t most) {
    const std::int64_t paid = std::clamp<std::int64_t>(due - kept, 0, most);
    due -= paid;
    return paid;
}

}  // namespace

ThreadClocks ThreadClocks::since(const ThreadClocks& earlier) const {
    return {wall - earlier.wall, on_core - earlier.on_core, core_wait - earlier.core_wait,
            mpi - earlier.mpi,   startup - earlier.startup, on_core_outside - earlier.on_core_outside};
}

Stretch Ledger::divide(const ThreadClocks& passed, const SleepEvidence& evidence) {
    Stretch stretch;
    stretch.startup = pay(startup_due_ += passed.startup, 0, passed.wall);
    stretch.mpi = pay(mpi_due_ += passed.mpi, 0, passed.wall - stretch.startup);
    const std::int64_t outside = passed.wall - stretch.startup - stretch.mpi;

    const std::int64_t off_core = passed.wall - passed.on_core;
    const std::int64_t off_core_outside = passed.wall - passed.mpi - passed.startup - passed.on_core_outside;
    const std::int64_t asleep = (evidence.slept_in_mpi ? off_core_outside : off_core) - passed.core_wait;
    off_core_due_ += off_core_outside;
    const std::int64_t more_sleep = evidence.slept_in_mpi ? std::max<std::int64_t>(asleep, 0) : asleep;
    const std::int64_t least_due = std::min<std::int64_t>(sleep_due_, 0) - doubtful_sleep_;
    sleep_due_ =
        std::max(std::min(sleep_due_ + more_sleep, std::max<std::int64_t>(off_core_due_, 0)), least_due);

    const std::int64_t lag = evidence.is_asleep ? 0 : longest_lag_ns;
    const bool is_worth_it = evidence.is_asleep || off_core_due_ >= lag + least_off_core_ns;
    const std::int64_t off = is_worth_it ? pay(off_core_due_, lag, outside) : 0;
    stretch.asleep = pay(sleep_due_, lag, off);
    // A thread that never slept was ready all the time. A hypervisor or an interrupt had its core.
    const bool is_asked = stretch.asleep > 0 || evidence.was_asleep;
    if (is_asked && !evidence.is_asleep && !evidence.has_slept() && !evidence.was_asleep) stretch.asleep = 0;
    doubtful_sleep_ = evidence.is_asleep ? 0 : stretch.asleep;
    stretch.core_wait = off - stretch.asleep;
    stretch.on_core = outside - off;
    return stretch;
}

}  // namespace mpiprof
