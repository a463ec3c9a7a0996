// The parts of the measuring of MPI calls that need no MPI.
#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <random>

#include "wrappers/inject/mpi/polling_loop.hpp"
#include "wrappers/rundir/mpi_block.hpp"

namespace mpiprof {
namespace {

TEST(MessageSizes, EachClassEndsAtItsLargestSize) {
    for (std::size_t number = 0; number + 1 < size_classes; ++number) {
        EXPECT_EQ(size_class(largest_of_size_class(number)), number);
        EXPECT_EQ(size_class(largest_of_size_class(number) + 1), number + 1);
    }
    EXPECT_EQ(size_class(INT64_MAX), size_classes - 1);
    EXPECT_EQ(largest_of_size_class(size_class(largest_small_message)), largest_small_message);
}

TEST(SharedTable, AgreesWithAMapAndUsesFreedEntriesAgain) {
    const auto table = std::make_unique<SharedTable<std::uint64_t, 64>>();
    std::map<std::uint64_t, std::uint64_t> expected;
    std::mt19937_64 random{7};
    for (std::uint64_t step = 0; step < 20000; ++step) {
        const std::uint64_t key = 1 + random() % 130;
        const std::uint64_t* const found = table->find(key);
        ASSERT_EQ(found != nullptr, expected.contains(key));
        if (found != nullptr) {
            EXPECT_EQ(*found, expected[key]);
            table->erase(key);
            expected.erase(key);
        } else if (table->insert(key, step) != nullptr) {
            expected[key] = step;
        } else {
            EXPECT_EQ(expected.size(), 64U);
        }
    }
}

/// A thread on made-up clocks, which polls as CallTimer does.
class PollingThread {
public:
    static constexpr std::int64_t poll_ns = 30;
    static constexpr std::int64_t gap_ns = 20;

    PollingThread() { on_core_ns = blocks = 0; }

    static std::int64_t cpu_ns() { return on_core_ns; }
    static std::int64_t blocks_read_or_written() { return blocks; }

    void run(std::int64_t ns) {
        now_ns_ += ns;
        on_core_ns += ns;
    }
    void sleep(std::int64_t ns) { now_ns_ += ns; }
    void write(std::int64_t ns) {
        ++blocks;
        sleep(ns);
    }

    void poll(int times = 1) {
        for (int time = 0; time < times; ++time) poll_once(poll_ns, false);
    }

    void poll_once(std::int64_t ns, bool finds) {
        const bool is_timed = !(loop_.may_skip_clock() && loop_.skip_clock(coarse_ns()));
        const std::int64_t entered_ns = now_ns_;
        if (is_timed && loop_.is_open()) waited_ns += loop_.next_call(now_ns_, true);
        run(ns);
        if (is_timed || finds) waited_ns += is_timed ? ns : loop_.found_in_batch(now_ns_);
        timed_polls += is_timed ? 1 : 0;
        if (finds) loop_.close();
        if (!finds && is_timed) loop_.poll_failed(entered_ns, now_ns_, coarse_ns());
        run(gap_ns);
    }

    void call_something_else() { waited_ns += loop_.next_call(now_ns_, false); }

    bool is_in_loop() const { return loop_.is_open(); }

    std::int64_t waited_ns = 0;
    std::int64_t timed_polls = 0;

private:
    std::int64_t coarse_ns() const { return now_ns_ / 4'000'000; }

    static inline std::int64_t on_core_ns = 0;
    static inline std::int64_t blocks = 0;
    std::int64_t now_ns_ = 1'000'000'000;
    PollingLoop<PollingThread> loop_;
};

constexpr std::int64_t pace_ns = PollingThread::poll_ns + PollingThread::gap_ns;

#define EXPECT_WITHIN_PERCENT(value, expected, percent)                    \
    EXPECT_NEAR(static_cast<double>(value), static_cast<double>(expected), \
                static_cast<double>(expected) * (percent) / 100)

TEST(PollingLoop, ATightLoopIsAllWaitingAndSeldomTimed) {
    PollingThread thread;
    thread.poll(100'000);
    EXPECT_WITHIN_PERCENT(thread.waited_ns, 100'000 * pace_ns, 0.1);
    EXPECT_LT(thread.timed_polls, 100'000 / 25);
}

TEST(PollingLoop, WorkIsNoWaitingHoweverItIsSpread) {
    for (const int polls : {1, 7, 40, 100, 1000, 10'000}) {
        for (const std::int64_t work_ns : {3'000, 50'000, 1'000'000, 50'000'000}) {
            PollingThread thread;
            const int rounds = 100'000 / polls;
            for (int round = 0; round < rounds; ++round) {
                thread.poll(polls);
                thread.run(work_ns);
            }
            const std::int64_t in_polls_ns = rounds * (polls * pace_ns - PollingThread::gap_ns);
            EXPECT_WITHIN_PERCENT(thread.waited_ns, in_polls_ns, 3) << polls << " polls, then " << work_ns;
        }
    }
}

TEST(PollingLoop, SleepingAndLosingTheCoreAreWaitingButADiskIsNot) {
    PollingThread thread;
    thread.poll(1000);
    thread.sleep(8'000'000);
    for (int nap = 0; nap < 100; ++nap) {
        thread.poll();
        thread.run(5'000);
        thread.sleep(995'000);
    }
    thread.poll();
    EXPECT_WITHIN_PERCENT(thread.waited_ns, 108'000'000, 1);
    thread.write(50'000'000);
    thread.poll(100);
    EXPECT_WITHIN_PERCENT(thread.waited_ns, 108'000'000, 1);
}

TEST(PollingLoop, WritingBeforeALoopDoesNotTurnItsSleepIntoWork) {
    PollingThread thread;
    thread.write(50'000'000);
    for (int nap = 0; nap < 3; ++nap) {
        thread.poll();
        thread.sleep(100'000'000);
    }
    thread.poll();
    EXPECT_WITHIN_PERCENT(thread.waited_ns, 300'000'000, 1);
}

TEST(PollingLoop, AThreadThatLosesItsCoreAtWorkIsNotWaiting) {
    PollingThread thread;
    for (int step = 1; step <= 1000; ++step) {
        thread.poll();
        thread.run(10'000);
        if (step % 100 == 0) thread.sleep(4'000'000);
    }
    EXPECT_EQ(thread.waited_ns, 1000 * PollingThread::poll_ns);
}

TEST(PollingLoop, InterruptsNeitherEndALoopNorSlowIt) {
    PollingThread thread;
    for (int interrupt = 0; interrupt < 10; ++interrupt) {
        thread.poll(50'000);
        thread.run(20'000);
        thread.poll(31);
        EXPECT_TRUE(thread.is_in_loop());
    }
    EXPECT_LT(thread.timed_polls, 500'000 / 20);
}

TEST(PollingLoop, WhatFollowsTheLastPollIsNoWaiting) {
    PollingThread thread;
    thread.poll(1000);
    thread.sleep(1'000'000'000);
    thread.call_something_else();
    EXPECT_WITHIN_PERCENT(thread.waited_ns, 1000 * pace_ns, 1);
}

TEST(PollingLoop, ThePollThatCopiesAMessageKeepsItsTime) {
    PollingThread thread;
    thread.poll(1000);
    thread.poll_once(30'000'000, true);
    EXPECT_WITHIN_PERCENT(thread.waited_ns, 30'000'000 + 1000 * pace_ns, 0.1);
}

}  // namespace
}  // namespace mpiprof
