#include <gtest/gtest.h>

#include "resolver/analysis/costs/difference.hpp"
#include "resolver/import/kinds.hpp"
#include "tests/unit/resolver/analysis/profile_sketch.hpp"

namespace mpiprof {
namespace {

TEST(MpiNames, EveryAliasReadsAsInTheStandard) {
    for (const char* alias :
         {"MPI_Comm_split", "PMPI_Comm_split", "pmpi_comm_split_", "mpi_comm_split__", "MPI_COMM_SPLIT",
          "ompi_comm_split_f", "mpi_comm_split_f08_", "mpi_comm_split_f08ts_"}) {
        EXPECT_EQ(mpi_call_name(alias), "MPI_Comm_split") << alias;
    }
    for (const char* other : {"ompi_comm_split", "MPIR_Barrier", "MPI_Send@plt", "mpi_", "main"}) {
        EXPECT_FALSE(mpi_call_name(other)) << other;
    }
}

TEST(Stacks, RecursionCountsOnceAStack) {
    ProfileSketch sketch;
    sketch.add_rank();
    sketch.spend("main;a;b;a;b;leaf", 10);
    sketch.spend("main;a", 5);
    const Summary summary = sketch.summary();
    EXPECT_EQ(sketch.row(summary, "a").total, 15);
    EXPECT_EQ(sketch.row(summary, "b").total, 10);
    EXPECT_EQ(sketch.row(summary, "a").self, 5);
}

TEST(Stacks, AllUnderTheOutermostCallIsThatCalls) {
    ProfileSketch sketch;
    sketch.add_rank();
    sketch.spend("main;ompi_barrier_f@libmpi_mpifh.so.40;PMPI_Allreduce@libmpi.so.40;memcpy@libc.so.6", 30);
    sketch.spend("main;memcpy@libc.so.6", 7);
    sketch.spend("main;mpi_setup_;mpi_start", 3);
    sketch.spend("main;PMPI_Init@libmpi.so.40;memcpy@libc.so.6", 20);
    sketch.spend(";_dl_start@ld-linux-x86-64.so.2;constructor", 2);
    sketch.spend(";opal_progress@libopen-pal.so.40;sched_yield@libc.so.6", 4);

    const Summary whole = sketch.summary();
    EXPECT_EQ(whole.cost.mpi, 34);
    EXPECT_EQ(whole.cost.startup, 22);
    EXPECT_EQ(whole.cost.compute(), 10);
    ASSERT_EQ(whole.mpi_calls.size(), 3U);
    EXPECT_EQ(whole.mpi_calls[0].name, "MPI_Barrier");
    EXPECT_EQ(whole.mpi_calls[2].name, unknown_mpi_call);
    EXPECT_EQ(sketch.row(whole, "memcpy").self, 57);

    const FunctionCost folded = sketch.row(sketch.summary({.fold = true}), "memcpy");
    EXPECT_EQ(folded.self, 7);
    EXPECT_EQ(folded.total, 7);
}

TEST(Stacks, OpenMpWaitsOnlyWhereItsRuntimeIsInnermost) {
    ProfileSketch sketch;
    sketch.add_rank();
    sketch.spend("main;GOMP_parallel@libgomp.so.1;body;memset@libc.so.6", 9);
    sketch.spend("main;GOMP_parallel@libgomp.so.1;body;GOMP_barrier@libgomp.so.1;syscall@libc.so.6", 4);
    EXPECT_EQ(sketch.summary().cost.openmp_wait, 4);
}

TEST(Stacks, MpiprofsOwnWorkIsNoComputingButAHandlerThatItCallsIs) {
    ProfileSketch sketch;
    sketch.add_rank();
    sketch.spend("main;mpiprof::begin_region@libmpiprof-runtime.so;read@libc.so.6", 4);
    sketch.spend("main;mpiprof::on_other_signal@libmpiprof-runtime.so;handler;memset@libc.so.6", 9);
    EXPECT_EQ(sketch.summary().cost.compute(), 9);
}

TEST(Spread, CoversCompleteRanksOnlyAndTiesGoToTheLowest) {
    ProfileSketch sketch;
    for (const auto& [data, cost] : {std::pair{RankData::partial, 100},
                                     {RankData::complete, 8},
                                     {RankData::complete, 2},
                                     {RankData::complete, 8}}) {
        sketch.add_rank(data);
        sketch.spend("work", cost);
    }
    sketch.spend("rare", 3);
    sketch.add_rank(RankData::missing);

    const Summary summary = sketch.summary();
    const FunctionCost work = sketch.row(summary, "work");
    EXPECT_EQ(work.self, 118);
    ASSERT_TRUE(work.spread);
    EXPECT_EQ(std::tuple(work.spread->min, work.spread->mean, work.spread->max, work.spread->max_rank),
              std::tuple(2, 6.0, 8, 1U));
    EXPECT_EQ(sketch.row(summary, "rare").spread->min, 0);
    EXPECT_FALSE(summary.ranks[4].cost);
}

TEST(Imbalance, FollowsWallTimeWhereSamplesMissTheWaiting) {
    ProfileSketch sketch;
    for (const std::int64_t waited : {600, 600, 0, 600}) {
        Rank& rank = sketch.add_rank();
        rank.wall_ns = 1000'000'000;
        add_tally(rank, mpi_tallies, {"MPI_Init", {}, 1, 100'000'000});
        add_tally(rank, mpi_tallies, {"MPI_Barrier", sketch.location("solve"), 1, waited * 1000'000});
        sketch.spend("solve", 250'000'000);
    }
    EXPECT_EQ(sketch.summary().ranks[0].unsampled_ns, 750'000'000);
    const Json imbalance = sketch.report()["imbalance"];
    EXPECT_EQ(imbalance["rank"], 2);
    EXPECT_EQ(imbalance["ratio"], 2.0);
    EXPECT_EQ(imbalance["waiting_in"], "MPI_Barrier");
}

TEST(Difference, SumsOverRanksAndTellsNoiseFromChange) {
    const auto record = [](ProfileSketch& sketch, int ranks, int steady, int growing) {
        for (int rank = 0; rank < ranks; ++rank) {
            sketch.add_rank();
            for (int sample = 0; sample < steady; ++sample) sketch.spend("steady", 5);
            for (int sample = 0; sample < growing; ++sample) sketch.spend("growing", 5);
        }
    };
    ProfileSketch before;
    ProfileSketch after;
    record(before, 1, 1000, 10);
    record(after, 2, 550, 40);
    const Difference difference = compare({before.resolved().profile, before.resolved().symbols},
                                          {after.resolved().profile, after.resolved().symbols}, {});
    ASSERT_EQ(difference.functions.size(), 2U);
    EXPECT_EQ(difference.functions[0].name, "growing");
    EXPECT_EQ(difference.functions[0].self.difference(), 350);
    EXPECT_FALSE(difference.functions[0].self.within_noise());
    EXPECT_EQ(difference.functions[1].self.difference(), 500);
    EXPECT_TRUE(difference.functions[1].self.within_noise());
    EXPECT_FALSE(difference.functions[1].self.grew_beyond(1));
}

TEST(Arcs, ACycleIsCollapsed) {
    ProfileSketch sketch{CostShape::arcs};
    sketch.add_rank();
    for (const char* function : {"main", "a", "b", "leaf"}) sketch.spend(function, 10);
    sketch.call("main", "a", 30);
    sketch.call("a", "b", 90);  // each round of the recursion counts again
    sketch.call("b", "a", 70);
    sketch.call("a", "a", 50);
    sketch.call("b", "leaf", 10);
    const Summary summary = sketch.summary({.tree = true});
    EXPECT_EQ(sketch.row(summary, "main").total, 40);
    EXPECT_EQ(sketch.row(summary, "a").total, 30);
    EXPECT_EQ(sketch.row(summary, "b").total, 30);
    ASSERT_EQ(summary.tree.size(), 5U);
    for (const TreeRow& row : summary.tree) EXPECT_LE(row.total, 40);
}

TEST(Arcs, CodeThatMpiReachesByAJumpIsNotComputing) {
    ProfileSketch sketch{CostShape::arcs};
    sketch.add_rank();
    sketch.spend("main", 5);
    sketch.spend("jumped_to@libhwloc.so", 60);
    sketch.call("main", "PMPI_Init@libmpi.so.40", 60);
    sketch.call("PMPI_Init@libmpi.so.40", "jumper@libhwloc.so", 60);
    EXPECT_EQ(sketch.row(sketch.summary({.fold = true}), "jumped_to").self, 0);
    EXPECT_EQ(sketch.row(sketch.summary(), "jumped_to").self, 60);
}

TEST(Arcs, MpiCallsAreExactAndSharedFunctionsDivided) {
    ProfileSketch sketch{CostShape::arcs};
    sketch.add_rank();
    sketch.spend("main", 5);
    sketch.spend("memcpy@libc.so.6", 100);
    sketch.call("main", "memcpy@libc.so.6", 25);
    sketch.call("main", "ompi_bcast_f@libmpi_mpifh.so.40", 75);
    sketch.call("ompi_bcast_f@libmpi_mpifh.so.40", "PMPI_Bcast@libmpi.so.40", 75);
    sketch.call("PMPI_Bcast@libmpi.so.40", "memcpy@libc.so.6", 75);
    const Summary summary = sketch.summary({.fold = true});
    EXPECT_EQ(summary.cost.mpi, 75);
    ASSERT_EQ(summary.mpi_calls.size(), 1U);
    EXPECT_EQ(summary.mpi_calls[0].amounts.calls, 1U);
    EXPECT_EQ(sketch.row(summary, "memcpy").self, 25);
}

}  // namespace
}  // namespace mpiprof
