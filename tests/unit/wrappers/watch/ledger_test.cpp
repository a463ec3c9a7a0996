// A made-up thread with a known division of its time, as the counters of a kernel with a timer tick show it.
#include "wrappers/watch/ledger.hpp"

#include <gtest/gtest.h>

#include <random>

#include "wrappers/rundir/outside_mpi.hpp"

namespace mpiprof {
namespace {

constexpr std::int64_t microsecond = 1000;
constexpr std::int64_t millisecond = 1'000'000;

enum class State { running, ready, asleep, stolen };

struct Phase {
    State state;
    bool is_in_mpi;
    std::int64_t ns;
};

class MadeThread {
public:
    /// Repeats the phases for two seconds, each time with other lengths.
    explicit MadeThread(const std::vector<Phase>& phases) {
        for (std::size_t next = 0; now_ < end_; ++next) {
            const Phase& phase = phases[next % phases.size()];
            enter(phase);
            pass(std::uniform_int_distribution{phase.ns / 2, phase.ns * 3 / 2}(random_));
        }
    }

    void expect_right_within(double points) const {
        const auto whole = static_cast<double>(seen_.wall - start_);
        for (const auto part : {&Stretch::mpi, &Stretch::on_core, &Stretch::core_wait, &Stretch::asleep})
            EXPECT_NEAR(100 * static_cast<double>(found_.*part) / whole,
                        100 * static_cast<double>(true_.*part) / whole, points);
        EXPECT_EQ(found_.mpi + found_.on_core + found_.core_wait + found_.asleep, seen_.wall - start_);
    }

private:
    void enter(const Phase& phase) {
        if (phase.is_in_mpi != phase_.is_in_mpi && now_ >= next_reading_) {
            next_reading_ =
                outside_.take_reading(now_, true_.mpi, switches_, [this] { return shown_cpu_ = cpu_; });
        }
        if (phase.state != phase_.state) shown_cpu_ = cpu_;
        if (phase.state == State::running) shown_wait_ = wait_;
        switches_ += phase.state == State::ready || phase.state == State::asleep ? 1 : 0;
        has_slept_ = has_slept_ || phase.state == State::asleep;
        phase_ = phase;
    }

    void pass(std::int64_t ns) {
        for (const std::int64_t end = now_ + ns; now_ < end;) {
            const std::int64_t step = std::min({end, next_tick_, next_look_}) - now_;
            now_ += step;
            cpu_ += phase_.state == State::running ? step : 0;
            wait_ += phase_.state == State::ready ? step : 0;
            true_.*part_of(phase_) += step;
            if (now_ == next_tick_) {
                shown_cpu_ = cpu_;
                next_tick_ += 4 * millisecond;
            }
            if (now_ == next_look_) look();
        }
    }

    static std::int64_t Stretch::*part_of(const Phase& phase) {
        if (phase.is_in_mpi) return &Stretch::mpi;
        return phase.state == State::running  ? &Stretch::on_core
               : phase.state == State::asleep ? &Stretch::asleep
                                              : &Stretch::core_wait;
    }

    void look() {
        next_look_ += std::uniform_int_distribution{5 * millisecond, 15 * millisecond}(random_);
        const ThreadClocks clocks{now_,      shown_cpu_, shown_wait_,
                                  true_.mpi, 0,          outside_.on_core_ns(now_, true_.mpi, shown_cpu_)};
        const bool is_asleep = phase_.state == State::asleep;
        const bool sleeps_in_mpi = is_asleep && phase_.is_in_mpi;
        const Stretch stretch =
            ledger_.divide(clocks.since(seen_), {is_asleep, std::exchange(was_asleep_, is_asleep),
                                                 std::exchange(slept_in_mpi_, sleeps_in_mpi) || sleeps_in_mpi,
                                                 [this] { return std::exchange(has_slept_, false); }});
        seen_ = clocks;
        for (const auto part : {&Stretch::mpi, &Stretch::on_core, &Stretch::core_wait, &Stretch::asleep}) {
            EXPECT_GE(stretch.*part, 0);
            found_.*part += stretch.*part;
        }
    }

    const std::int64_t start_ = 1000 * millisecond;
    const std::int64_t end_ = start_ + 2000 * millisecond;
    std::mt19937 random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    std::int64_t now_ = start_;
    std::int64_t next_tick_ = start_ + millisecond;
    std::int64_t next_look_ = start_ + 10 * millisecond;
    Phase phase_{State::running, false, 0};
    std::int64_t next_reading_ = 0;
    std::int64_t switches_ = 0;
    std::int64_t cpu_ = 0;
    std::int64_t wait_ = 0;
    std::int64_t shown_cpu_ = 0;
    std::int64_t shown_wait_ = 0;
    bool has_slept_ = false;
    bool was_asleep_ = false;
    bool slept_in_mpi_ = false;
    OutsideMpi outside_;
    Ledger ledger_;
    ThreadClocks seen_{.wall = start_};
    Stretch true_;
    Stretch found_;
};

using enum State;

TEST(Ledger, ABusyThreadOnlyComputes) {
    MadeThread{{{running, false, millisecond}}}.expect_right_within(0.6);
}

TEST(Ledger, SleepsOfAnyLengthAreFound) {
    for (const std::int64_t ns : {20 * microsecond, millisecond, 20 * millisecond})
        MadeThread{{{running, false, 2 * ns}, {asleep, false, ns}}}.expect_right_within(1.5);
}

TEST(Ledger, ALongWaitForACoreIsNoSleep) {
    MadeThread{{{running, false, 10 * millisecond}, {ready, false, 30 * millisecond}}}.expect_right_within(
        1.5);
}

TEST(Ledger, TimeThatAHypervisorTakesIsWaitingForACore) {
    MadeThread{{{running, false, 3 * millisecond}, {stolen, false, millisecond}}}.expect_right_within(1.5);
}

TEST(Ledger, TimeThatAHypervisorTakesInMpiStaysThere) {
    MadeThread{{{running, false, 100 * microsecond},
                {running, true, 400 * microsecond},
                {stolen, true, 30 * microsecond}}}
        .expect_right_within(1.5);
}

TEST(Ledger, AnMpiThatYieldsTakesTheWaitingForACoreWithIt) {
    for (const std::int64_t ns : {10 * microsecond, 300 * microsecond, 5 * millisecond}) {
        MadeThread{
            {{running, false, ns}, {running, true, ns / 5}, {ready, true, ns}, {running, true, ns / 5}}}
            .expect_right_within(2.5);
    }
}

TEST(Ledger, AnMpiThatSpinsLeavesTheWaitingOutsideIt) {
    MadeThread{{{running, true, 2 * millisecond},
                {running, false, millisecond},
                {ready, false, 4 * millisecond},
                {running, false, millisecond}}}
        .expect_right_within(2.5);
}

TEST(Ledger, SleepInsideMpiIsNotBlockedTime) {
    MadeThread{{{running, true, microsecond},
                {asleep, true, 30 * millisecond},
                {running, true, microsecond},
                {running, false, 15 * millisecond},
                {ready, false, 15 * millisecond},
                {running, false, 15 * millisecond}}}
        .expect_right_within(2.5);
}

TEST(Ledger, SleepBetweenShortCallsIsNotWaitingForACore) {
    MadeThread{{{running, false, 200 * microsecond},
                {asleep, false, 500 * microsecond},
                {running, false, microsecond},
                {running, true, 10 * microsecond},
                {ready, true, 500 * microsecond},
                {running, true, microsecond}}}
        .expect_right_within(2.5);
}

}  // namespace
}  // namespace mpiprof
