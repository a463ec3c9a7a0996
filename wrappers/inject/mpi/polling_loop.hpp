// Tells waiting from work in the time between a thread's polls, such as failed calls of MPI_Test.
//
// The gap between two polls is waiting if it is too short for any work, or if the thread slept through it or
// had no core. Reading a clock takes about as long as a poll, so in a tight loop only one poll in 31 is
// timed, and the batch before it is held against the loop's known pace. A batch that took longer has hidden
// some work. Then the next polls are all timed, for about as long as that work took: a program that mixes
// polls and work is soon timed exactly, while an interrupt costs next to nothing.
#pragma once

#include <algorithm>
#include <cstdint>

namespace mpiprof {

/// `Thread` has the static functions cpu_ns() and blocks_read_or_written(), which may be slow.
template <class Thread>
class PollingLoop {
public:
    /// Enough for a loop in Python, or one that calls MPI_Wtime or sched_yield.
    static constexpr std::int64_t longest_idle_gap_ns = 750;

    bool is_open() const { return started_ns_ != 0; }
    std::int64_t longest_sleep_ns() const { return longest_sleep_ns_; }

    /// For a poll that begins. The coarse clock, which is cheap, shows when much time has passed.
    bool may_skip_clock() const { return skips_left_ != 0; }
    bool skip_clock(std::int64_t coarse_ns) {
        if (coarse_ns != coarse_ns_) return false;
        --skips_left_;
        ++batch_;
        return true;
    }

    /// A timed call begins while the loop is open. Returns the waiting since the last timed poll.
    [[gnu::noinline]] std::int64_t next_call(std::int64_t now_ns, bool is_poll) {
        const std::int64_t elapsed_ns = std::max<std::int64_t>(now_ns - last_ns_, 0);
        const std::int64_t polls_ns = batch_ != 0 ? end_batch(elapsed_ns) : 0;
        if (!is_poll) {
            close();
            return polls_ns;
        }
        const std::int64_t gap_ns = elapsed_ns - polls_ns;
        calm_polls_ = gap_ns <= longest_idle_gap_ns ? calm_polls_ + 1 : 0;
        const bool follows_work = has_worked_;
        has_worked_ = calm_polls_ == 0 && !was_off_core(now_ns, gap_ns);
        // Where each gap has some work, the one in which the thread lost its core is no waiting either.
        if (calm_polls_ == 0 && (has_worked_ || follows_work)) {
            note_work(now_ns, gap_ns, polls_ns != 0);
            return polls_ns;
        }
        longest_sleep_ns_ = std::max(longest_sleep_ns_, gap_ns);
        return elapsed_ns;
    }

    /// A poll that skipped the clock has found something. Returns the time since the last timed poll.
    std::int64_t found_in_batch(std::int64_t now_ns) {
        const std::int64_t elapsed_ns = std::max<std::int64_t>(now_ns - last_ns_, 0);
        time_next_polls(elapsed_ns - end_batch(elapsed_ns));
        close();
        return elapsed_ns;
    }

    /// A timed poll has found nothing.
    [[gnu::noinline]] void poll_failed(std::int64_t entered_ns, std::int64_t now_ns, std::int64_t coarse_ns) {
        if (!is_open()) started_ns_ = entered_ns;
        pace_ns_ = calm_polls_ == 0 ? INT32_MAX : std::min(pace_ns_, now_ns - last_ns_);
        last_ns_ = now_ns;
        coarse_ns_ = coarse_ns;
        if (polls_to_time_ > 0) --polls_to_time_;
        const bool is_tight = calm_polls_ >= batch_size && pace_ns_ <= slowest_pace_ns && polls_to_time_ == 0;
        skips_left_ = is_tight ? batch_size : 0;
        if (now_ns - cpu_read_ns_ <= cpu_reading_interval_ns) return;
        // The next gap is held against these, so that what came before it is not taken for a part of it.
        off_core_since_last_reading(now_ns);
        blocks_ = Thread::blocks_read_or_written();
    }

    void close() { started_ns_ = work_ns_ = longest_sleep_ns_ = calm_polls_ = skips_left_ = 0; }

private:
    /// With the timed poll, a prime: a loop over several requests has each of them timed in turn.
    static constexpr std::int64_t batch_size = 30;
    static constexpr std::int64_t slowest_pace_ns = 1000;
    static constexpr std::int64_t timing_cost_ns = 40;
    static constexpr std::int64_t most_polls_to_time = 1 << 18;

    /// The kernel rounds a sleep up to about this, and takes less CPU time for it than the other.
    static constexpr std::int64_t shortest_sleep_ns = 50'000;
    static constexpr std::int64_t sleep_cpu_ns = 25'000;
    static constexpr std::int64_t cpu_reading_interval_ns = 200'000;

    /// Returns the part of the time that the polls explain.
    std::int64_t end_batch(std::int64_t elapsed_ns) {
        const std::int64_t polls = batch_;
        batch_ = skips_left_ = 0;
        if (elapsed_ns > polls * pace_ns_ * 3 / 2 + longest_idle_gap_ns) return polls * pace_ns_;
        pace_ns_ = std::min(pace_ns_, elapsed_ns / polls + 1);
        return elapsed_ns;
    }

    std::int64_t off_core_since_last_reading(std::int64_t now_ns) {
        const std::int64_t before_ns = off_core_ns_;
        cpu_read_ns_ = now_ns;
        off_core_ns_ = now_ns - Thread::cpu_ns();
        return off_core_ns_ - before_ns;
    }

    /// A thread that waits for a disk is off its core too, but at work.
    bool was_off_core(std::int64_t now_ns, std::int64_t gap_ns) {
        if (gap_ns < shortest_sleep_ns) return false;
        if (gap_ns - off_core_since_last_reading(now_ns) > std::max(sleep_cpu_ns, gap_ns / 8)) return false;
        const std::int64_t before = blocks_;
        blocks_ = Thread::blocks_read_or_written();
        return blocks_ == before;
    }

    /// A little work, or an interrupt, does not end a long loop.
    void note_work(std::int64_t now_ns, std::int64_t gap_ns, bool was_hidden) {
        if (was_hidden) time_next_polls(gap_ns);
        work_ns_ += gap_ns;
        if (work_ns_ > (now_ns - started_ns_) / 10) close();
    }

    void time_next_polls(std::int64_t hidden_ns) {
        polls_to_time_ = std::min(hidden_ns / timing_cost_ns, most_polls_to_time);
    }

    std::int64_t skips_left_ = 0;
    std::int64_t batch_ = 0;  ///< the polls since the last timed one
    std::int64_t coarse_ns_ = 0;
    std::int64_t started_ns_ = 0;
    std::int64_t last_ns_ = 0;     ///< when the last timed poll returned
    std::int64_t pace_ns_ = 0;     ///< a poll with its gap, at its fastest
    std::int64_t calm_polls_ = 0;  ///< timed ones in a row with nothing between them
    std::int64_t work_ns_ = 0;
    std::int64_t longest_sleep_ns_ = 0;

    // These outlast a loop.
    bool has_worked_ = false;  ///< in the last gap
    std::int64_t polls_to_time_ = 0;
    std::int64_t cpu_read_ns_ = 0;
    std::int64_t off_core_ns_ = 0;
    std::int64_t blocks_ = 0;
};

}  // namespace mpiprof
