// Counts and times each thread's MPI calls by function and call site, in memory that mpiprof-rank saves.
// It is safe from any thread, and the main thread takes no lock.
#pragma once

#include <cstdint>

#include "wrappers/inject/mpi/call_clock.hpp"
#include "wrappers/inject/mpi/polling_loop.hpp"
#include "wrappers/inject/runtime/kernel_signals.hpp"
#include "wrappers/rundir/mpi_block.hpp"

namespace mpiprof {

/// Null before the first call, and where mpiprof-rank is out of reach.
[[gnu::visibility("hidden")]] extern constinit std::atomic<MpiBlock*> mpi_block;

/// For work of a few nanoseconds.
class SpinLock {
public:
    [[gnu::noinline]] void lock() {
        while (is_held_.exchange(true, std::memory_order_acquire)) system_call(SYS_sched_yield);
    }
    void unlock() { is_held_.store(false, std::memory_order_release); }

private:
    std::atomic<bool> is_held_{};
};

/// A thread's clock for its calls. Between begin and end, it describes the call that the thread is in.
class CallTimer {
public:
    /// From now on mpiprof-rank sees the thread in this call, even if it never returns.
    void begin(MpiSiteKey site, bool polls) {
        has_found_nothing_ = false;
        is_timed_ = !(polls && loop_.may_skip_clock() && loop_.skip_clock(coarse_ns()));
        if (is_timed_) return begin_timed(site, polls);
        left_ns_ = 0;
        if (site != site_) choose_site(site);
    }

    void end(bool is_failed_poll) {
        is_failed_poll = is_failed_poll || has_found_nothing_;
        if (is_timed_ || !is_failed_poll) return end_timed(is_failed_poll);
        if (is_counted_) add(tally_->calls, 1);
    }

    /// For a thread that has left its call by a jump or an exception.
    void abandon();

    /// For a thread that ends, and in the child of a fork, which has no place in its parent's block.
    void give_up_place();
    void forget_place() { *this = {}; }

    MpiThread& shown() const { return *shown_; }
    MpiSiteKey site() const { return site_; }
    MpiTally& tally() const { return *tally_; }
    bool is_main_thread() const { return is_main_; }
    bool is_timed() const { return is_timed_; }      ///< false for most polls of a tight loop
    bool is_counted() const { return is_counted_; }  ///< false during a pause

    /// When the call began, or its polling loop.
    ThreadMoment entered() const { return entered_; }

    /// The end of the call is when this is first asked for.
    ThreadMoment left();

    /// Where the end was asked for inside a binding or a tool, which may go on for long.
    void go_on() { left_ns_ = 0; }

    /// The call has sent or received a message, or the data of a collective.
    void note_message(std::int64_t bytes) {
        largest_ = std::max(largest_, bytes);
        ++messages_;
    }

    /// A test has succeeded only because its requests were complete before.
    void note_nothing_found() { has_found_nothing_ = true; }

private:
    struct ThisThread {
        static std::int64_t cpu_ns();
        static std::int64_t blocks_read_or_written();
    };

    static std::int64_t coarse_ns() { return quick_clock_ns(CLOCK_MONOTONIC_COARSE); }

    void add(Shown<std::int64_t>& sum, std::int64_t more) const {
        if (!is_main_) [[unlikely]]
            return sum.add_atomically(more);
        sum += more;
    }

    void take_place();
    void choose_site(MpiSiteKey site);
    void begin_timed(MpiSiteKey site, bool polls);
    void end_timed(bool is_failed_poll);
    void add_time(std::int64_t ns, std::int64_t next_entered_ns);
    void read_cpu_clock(std::int64_t now_ns);
    bool is_small_call(std::int64_t ns) const;

    MpiSiteKey site_ = 0;
    MpiTally* tally_ = nullptr;
    MpiThread* shown_ = nullptr;
    std::int64_t next_reading_ns_ = 0;
    bool is_main_ = false;
    bool is_timed_ = false;
    bool is_counted_ = false;
    bool has_found_nothing_ = false;
    CallClock clock_;
    PollingLoop<ThisThread> loop_;
    ThreadMoment entered_;
    std::int64_t began_ns_ = 0;  ///< of this very call
    std::int64_t left_ns_ = 0;
    std::int64_t largest_ = 0;
    std::int64_t messages_ = 0;
};

[[gnu::visibility("hidden")]] extern constinit thread_local CallTimer call_timer;

void start_timing();

}  // namespace mpiprof
