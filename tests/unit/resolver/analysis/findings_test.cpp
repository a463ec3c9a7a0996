#include <gtest/gtest.h>

#include "tests/unit/resolver/analysis/profile_sketch.hpp"

namespace mpiprof {
namespace {

Rank& add_working_rank(ProfileSketch& sketch, Cost work, Cost stripped) {
    Rank& rank = sketch.add_rank();
    for (Cost spent = 0; spent < work; spent += 2) sketch.spend("main;work", 2);
    sketch.spend("main;fft@libfft.so", stripped);
    sketch.spend("main;PMPI_Barrier@libmpi.so.40;poll@libmpi.so.40", 1000 - work - stripped);
    sketch.strip("fft@libfft.so");
    sketch.strip("poll@libmpi.so.40");
    return rank;
}

TEST(Findings, AHealthyJobHasNone) {
    ProfileSketch sketch;
    for (const Cost work : {800, 820, 790}) add_working_rank(sketch, work, 20);
    EXPECT_EQ(sketch.report()["findings"], Json::array());
}

TEST(Findings, PlantedOnesComeInOrderWithTheirCost) {
    ProfileSketch sketch;
    for (const Cost work : {200, 800, 200}) add_working_rank(sketch, work, 100).exit_code = 0;
    sketch.add_rank(RankData::missing).exit_code = 3;
    const Json findings = sketch.report()["findings"];
    ASSERT_EQ(findings.size(), 3U) << findings;
    EXPECT_EQ(findings[0]["kind"], "crash");
    EXPECT_EQ(findings[0]["ranks"].dump(), "[3]");
    EXPECT_EQ(findings[1]["kind"], "imbalance");
    EXPECT_EQ(findings[1]["ranks"].dump(), "[1]");
    EXPECT_EQ(findings[1]["lost_ns"], 400);
    EXPECT_EQ(findings[2]["text"], "10.0% of the cost is in code of libfft.so that has no name");
    EXPECT_EQ(findings[2]["remedy"], "install its debug package");
}

}  // namespace
}  // namespace mpiprof
