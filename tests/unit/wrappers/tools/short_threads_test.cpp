#include "wrappers/tools/short_threads.hpp"

#include <gtest/gtest.h>

namespace mpiprof {
namespace {

constexpr std::int64_t tick = 400;
constexpr std::int64_t period = 500;
constexpr std::uint64_t task = 0x1000;

/// The time that is added for a thread with one sample.
std::uint64_t gain_of_sampled(ShortThreads& threads, std::uint64_t routine, std::int64_t cpu_ns) {
    threads.note_sample({.thread = 1, .ns = period}, std::vector<std::uint64_t>{7, 8});
    const std::optional<ShortThreads::Sample> again = threads.note_end(1, routine, cpu_ns);
    EXPECT_TRUE(!again || again->stack == (std::vector<std::uint64_t>{7, 8}));
    return again ? again->head.ns : 0;
}

TEST(ShortThreads, ASampleStandsForTheThreadsOfItsKindAndNoOthers) {
    ShortThreads threads{tick, period};
    for (int count = 0; count < 9; ++count) EXPECT_FALSE(threads.note_end(2, task, 200));
    EXPECT_EQ(gain_of_sampled(threads, task + 1, 200), 0U) << "another function";
    EXPECT_EQ(gain_of_sampled(threads, task, 700), 0U) << "another length";
    EXPECT_EQ(gain_of_sampled(threads, task, 200), 10 * 200 - period);
}

TEST(ShortThreads, WhatChanceHasGivenTooMuchIsTakenOffLater) {
    ShortThreads threads{tick, period};
    EXPECT_EQ(gain_of_sampled(threads, task, 100), 0U);
    for (int count = 0; count < 8; ++count) threads.note_end(2, task, 100);
    EXPECT_EQ(gain_of_sampled(threads, task, 100), 0U);
}

TEST(ShortThreads, TheGapOfALongThreadGoesToNoSample) {
    ShortThreads threads{tick, period};
    EXPECT_EQ(gain_of_sampled(threads, task, 100 * tick), 0U);
}

}  // namespace
}  // namespace mpiprof
