#include "resolver/analysis/loops/loops.hpp"

#include <gtest/gtest.h>

namespace mpiprof {
namespace {

/// A loop of a nanosecond that only its arithmetic limits.
constexpr LoopSample computing{.real = 1000,
                               .warm = 1000,
                               .cold = 3000,
                               .warm_without_arithmetic = 400,
                               .cold_without_arithmetic = 2900,
                               .without_memory = 950,
                               .in_cache = 1000,
                               .rehearsed = 1000,
                               .piece_ps = 1'000'000,
                               .timer_ps = 50'000};

MeasuredLoop judged(const auto& change, LoopTraits traits = {}) {
    TimedLoop loop{.instances = 10, .iterations = 10'000, .samples = std::vector(12, computing)};
    for (std::size_t place = 0; place < loop.samples.size(); ++place) change(loop.samples[place], place);
    return judge_loop({&loop, 1}, traits);
}

TEST(MeasuredLoops, EachLimitHasItsVariant) {
    const MeasuredLoop plain = judged([](LoopSample&, std::size_t) {});
    EXPECT_EQ(plain.bound, Bound::arithmetic);
    EXPECT_EQ(plain.iterations, 1000);
    EXPECT_DOUBLE_EQ(plain.without_arithmetic.value_or(Quartiles{}).median, 0.4);
    EXPECT_EQ(judged([](LoopSample& one, std::size_t) { one.chain_alone = 3900; }).bound, Bound::dependency);
    EXPECT_EQ(judged([](LoopSample& one, std::size_t) { one.chain_alone = 2000; }).bound, Bound::arithmetic);
    EXPECT_EQ(judged([](LoopSample& one, std::size_t) { one.without_division = 300; }).bound,
              Bound::division);

    const MeasuredLoop waiting = judged([](LoopSample& one, std::size_t) { one.real = 3000; });
    EXPECT_EQ(waiting.bound, Bound::memory);
    EXPECT_NEAR(waiting.without_arithmetic.value_or(Quartiles{}).median, 0.97, 0.01);
}

TEST(MeasuredLoops, AStreamThatIsNearlyAsSlowInCacheIsNeverLeftToArithmetic) {
    const auto stream = [](std::int64_t in_cache) {
        return judged([=](LoopSample& one, std::size_t) {
            one.warm_without_arithmetic = 830;
            one.without_memory = 600;
            one.in_cache = in_cache;
        });
    };
    EXPECT_EQ(stream(800).bound, Bound::memory);
    EXPECT_EQ(stream(1000).bound, Bound::unknown);
}

TEST(MeasuredLoops, NoVerdictLiesWithinTheNoise) {
    const MeasuredLoop noisy =
        judged([](LoopSample& one, std::size_t place) { one.real = place % 2 == 0 ? 1000 : 2000; });
    EXPECT_EQ(noisy.bound, Bound::unknown);
    EXPECT_NE(noisy.doubt.find("vary too much"), std::string::npos);
    EXPECT_EQ(judged([](LoopSample& one, std::size_t place) { one.real = place < 3 ? 5000 : 1000; }).bound,
              Bound::arithmetic);
}

TEST(MeasuredLoops, AShortInstanceHasNoFigures) {
    const MeasuredLoop loop = judged([](LoopSample& one, std::size_t) { one.piece_ps = 60'000; });
    EXPECT_EQ(loop.bound, Bound::unknown);
    EXPECT_FALSE(loop.ns_per_iteration || loop.in_cache);
}

TEST(MeasuredLoops, WhatFlushedCachesDoNotSlowIsNotLimitedByMemory) {
    const MeasuredLoop loop = judged([](LoopSample& one, std::size_t) {
        one.real = 1600;
        one.cold = 1020;
    });
    EXPECT_EQ(loop.bound, Bound::unknown);
}

TEST(MeasuredLoops, AChaseIsADependencyUnlessItComputesMuch) {
    const auto loads_alone = [](LoopSample& one, std::size_t) { one.warm_without_arithmetic = 980; };
    EXPECT_EQ(judged(loads_alone, {.chases = true}).bound, Bound::dependency);
    EXPECT_EQ(judged([](LoopSample&, std::size_t) {}, {.chases = true}).bound, Bound::arithmetic);
}

TEST(MeasuredLoops, WrongGuessesAreNotMemory) {
    const MeasuredLoop loop =
        judged([](LoopSample& one, std::size_t) { one.warm = one.rehearsed = 400; }, {.is_branchy = true});
    EXPECT_EQ(loop.bound, Bound::unknown);
    EXPECT_NE(loop.doubt.find("loses 60% of its time by guessing branches"), std::string::npos);
}

TEST(MeasuredLoops, AFailedVariantHasNoFigure) {
    const MeasuredLoop loop = judged([](LoopSample& one, std::size_t) {
        one.in_cache = static_cast<std::int64_t>(ReplayFailure::timeout);
    });
    EXPECT_EQ(loop.bound, Bound::unknown);
    EXPECT_EQ(loop.gaps, std::vector<std::string>{"not timed in cache: the copy did not end in time"});
}

TEST(CpuNames, FollowTheNodesModel) {
    EXPECT_EQ(llvm_name_of_cpu("AuthenticAMD 25 1"), "znver3");
    EXPECT_EQ(llvm_name_of_cpu("AuthenticAMD 25 17"), "znver4");
    EXPECT_EQ(llvm_name_of_cpu("GenuineIntel 6 106"), "icelake-server");
    EXPECT_EQ(llvm_name_of_cpu("0x41 0xd4f"), "neoverse-v2");
    EXPECT_EQ(llvm_name_of_cpu("GenuineIntel 6 1"), std::nullopt);
    EXPECT_EQ(llvm_name_of_cpu(""), std::nullopt);
}

}  // namespace
}  // namespace mpiprof
