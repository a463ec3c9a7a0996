#include <gtest/gtest.h>

#include <csignal>

#include "resolver/analysis/memory/memory.hpp"
#include "resolver/analysis/placement/crowding.hpp"
#include "tests/unit/resolver/analysis/profile_sketch.hpp"

namespace mpiprof {
namespace {

using enum Crowding::Cause;

/// A rank on a host of eight cores, whose threads waited for that many percent of a second.
PlacedRank placed(RankNumber number, const std::string& given, const std::vector<ThreadGroup>& threads,
                  int percent) {
    PlacedRank rank{number,
                    {.given_cpus = given,
                     .allowed_cpus = given,
                     .job_cpus = 8,
                     .watched_ns = one_second,
                     .wait_ns = percent * one_second / 100,
                     .busy_threads = threads}};
    rank.placement.run_ns = rank.threads() * (one_second - rank.placement.wait_ns);
    return rank;
}

Crowding crowding_on(const std::vector<PlacedRank>& ranks) {
    return find_crowding(ranks, 0.03).value();
}

TEST(Crowding, ThreadsThatShareACoreWithoutWaitingAreFine) {
    const std::vector ranks{placed(0, "0", {{"0", 3}}, 1), placed(1, "1", {{"1", 1}}, 0)};
    EXPECT_FALSE(find_crowding(ranks, 0.03));
}

TEST(Crowding, MoreThreadsThanTheHostHasCores) {
    const Crowding crowding =
        crowding_on({placed(0, "0-7", {{"0-7", 8}}, 50), placed(1, "0-7", {{"0-7", 8}}, 50)});
    EXPECT_EQ(crowding.cause, too_many_threads);
    EXPECT_EQ(crowding.threads, 16U);
    EXPECT_EQ(crowding.cores, 8);
}

TEST(Crowding, SharingExplainsNoMoreThanItsOwnPartOfTheWaiting) {
    EXPECT_EQ(crowding_on({placed(0, "0", {{"0", 2}}, 80)}).explained_share(), 0.5);
}

TEST(Crowding, AQuotaCountsAsFewerCores) {
    PlacedRank rank = placed(0, "0-7", {{"0-7", 4}}, 60);
    rank.placement.quota = 1500;
    EXPECT_EQ(crowding_on({rank}).cause, quota);
    EXPECT_EQ(crowding_on({rank}).cores, 1.5);
}

TEST(Crowding, OnlyTheRanksOnOneCoreAreNamedBesideAnUnboundOne) {
    const Crowding crowding = crowding_on(
        {placed(0, "0-7", {{"0-7", 1}}, 0), placed(1, "3", {{"3", 1}}, 50), placed(2, "3", {{"3", 1}}, 50)});
    EXPECT_EQ(crowding.cause, launcher_binding);
    EXPECT_EQ(crowding.ranks, (std::vector<RankNumber>{1, 2}));
    EXPECT_EQ(crowding.cpus, "3");
}

TEST(Crowding, UnboundRanksThatPinTheirThreadsAlikeNeedTheLaunchersBinding) {
    const std::vector<ThreadGroup> pinned{{"0", 1}, {"1", 1}};
    EXPECT_EQ(crowding_on({placed(0, "0-7", pinned, 50), placed(1, "0-7", pinned, 50)}).cause,
              launcher_binding);
    EXPECT_EQ(crowding_on({placed(0, "0-7", {{"0", 2}}, 50)}).cause, own_binding);
}

TEST(Crowding, OtherProgramsAreNamedOnlyWhereTheLoadShowsThem) {
    PlacedRank rank = placed(0, "2", {{"2", 1}}, 40);
    rank.placement.load = 1000;
    EXPECT_EQ(crowding_on({rank}).cause, other_programs);
    rank.placement.load = 600;
    EXPECT_EQ(crowding_on({rank}).cause, unknown);
}

TEST(Crowding, ADamagedListHasNoCores) {
    EXPECT_EQ(parse_cpus("0,4-6"), (std::vector<std::uint32_t>{0, 4, 5, 6}));
    for (const char* list : {"", "x", "3,1", "0-99999999"}) EXPECT_TRUE(parse_cpus(list).empty()) << list;
}

/// Each level lasts a second, and 10 bytes of it are shared.
Rank holding(RankNumber number, const std::vector<std::int64_t>& levels, OomKill kill = OomKill::unknown) {
    Rank rank{.number = number, .host = "node1"};
    std::vector<SeriesPoint> points;
    for (const std::int64_t level : levels)
        points.push_back({std::ssize(points) * one_second + one_second, level});
    rank.series.push_back({.name = std::string{memory_series}, .points = points});
    add_tally(
        rank, memory_tallies,
        {.peak_bytes = std::ranges::max(levels), .shared_bytes = 10, .limit_bytes = 1000, .oom_kill = kill});
    return rank;
}

TEST(HostMemory, PeaksAtDifferentTimesDoNotAddUpAndSharedPagesCountOnce) {
    Profile profile;
    profile.ranks.add(holding(0, {510, 110, 110}));
    profile.ranks.add(holding(1, {110, 110, 610}));
    const HostMemory host = memory_by_host(profile).at(0);
    EXPECT_EQ(host.peak_bytes, 100 + 600 + 10);
    EXPECT_EQ(host.largest_rank, 1U);
}

TEST(HostMemory, AKillIsBlamedOnMemoryOnlyWhereTheKernelCountedOne) {
    const auto cause = [](OomKill kill, std::optional<int> signal, std::optional<int> status) {
        Profile profile;
        Rank& rank = profile.ranks[profile.ranks.add(holding(0, {990}, kill))];
        rank.signal = signal;
        rank.exit_code = status;
        return explain_kill(profile, rank).value_or(KillEvidence{}).cause;
    };
    EXPECT_TRUE(
        cause(OomKill::counted, SIGKILL, {}).starts_with("the kernel's out-of-memory killer ended it"));
    EXPECT_TRUE(cause(OomKill::counted, {}, 137).starts_with("the kernel's out-of-memory killer ended it"));
    EXPECT_TRUE(cause(OomKill::none, SIGKILL, {}).starts_with("it was not"));
    EXPECT_TRUE(cause(OomKill::unknown, SIGKILL, {}).starts_with("the run does not show"));
    EXPECT_EQ(cause(OomKill::counted, SIGSEGV, {}), "");
    EXPECT_EQ(cause(OomKill::none, {}, 137), "");
}

}  // namespace
}  // namespace mpiprof
