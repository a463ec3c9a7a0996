#include <gtest/gtest.h>

#include "resolver/import/run/mpi_kinds.hpp"
#include "tests/unit/resolver/analysis/job_sketch.hpp"

namespace mpiprof {
namespace {

/// Has the sketch's calls move so many bytes each, as the program would count them.
std::function<void(Rank&)> with_messages_of(std::int64_t bytes) {
    return [bytes](Rank& rank) {
        for (const MpiTiming& timing : tallies_of(rank, mpi_tallies)) {
            const auto calls = static_cast<std::int64_t>(timing.calls);
            const bool is_small =
                bytes <= largest_small_message && timing.wall_ns <= calls * longest_small_call_ns;
            MpiTraffic traffic{calls * bytes, calls * bytes, is_small ? timing.wall_ns : 0};
            traffic.sizes[size_class(bytes)] = calls;
            add_tally(rank, traffic_tallies, {timing.function, timing.call_site, true, traffic});
        }
        add_tally(rank, peer_tallies, {MpiArguments::read});
    };
}

/// Two ranks that work and then meet, 20,000 times.
Json small_messages_in(std::int64_t bytes, const std::function<std::int64_t(int rank, int step)>& work_ns) {
    JobSketch job{2};
    job.latency_ns = 5 * us;
    for (int step = 0; step < 20'000; ++step) {
        for (int rank = 0; rank < 2; ++rank) job.work(rank, "work", work_ns(rank, step));
        job.all_meet();
    }
    const Json report = job.report({}, with_messages_of(bytes));
    for (const Json& finding : report["findings"]) {
        if (finding["kind"] == "small-messages") return finding;
    }
    return {};
}

TEST(SmallMessages, AreFoundWithTheirTime) {
    const Json finding = small_messages_in(8, [](int, int) { return 15 * us; });
    EXPECT_EQ(finding["lost_ns"], 100 * ms);
    EXPECT_EQ(
        finding["text"],
        "100 ms (25%) are lost to many small messages. MPI_Allreduce in step passes 20,000 of them on each of "
        "2 ranks, most of them of up to 8 B. The time goes into the number of messages, not into their bytes.");
    EXPECT_EQ(finding["remedy"],
              "Combine them: reduce an array of several values in one call, or reduce less often.");
    EXPECT_EQ(finding["ranks"].dump(), "[0,1]");
}

TEST(SmallMessages, AreNotFoundWhereTheyAreLargeOrCostLittle) {
    EXPECT_EQ(small_messages_in(65536, [](int, int) { return 15 * us; }), Json());
    EXPECT_EQ(small_messages_in(8, [](int, int) { return 500 * us; }), Json());
}

TEST(SmallMessages, DoNotGetTheTimeOfWaitingForALateRank) {
    EXPECT_EQ(small_messages_in(8, [](int rank, int) { return (rank == 0 ? 300 : 150) * us; }), Json());
    EXPECT_EQ(small_messages_in(8, [](int rank, int step) { return (rank == step % 2 ? 300 : 150) * us; }),
              Json());
}

/// Of the one MPI site: each caller's name, its wrapper, and its share in percent.
std::string callers_of(const std::map<std::string, Cost>& stacks) {
    ProfileSketch sketch;
    sketch.add_rank();
    for (const auto& [stack, cost] : stacks) sketch.spend(stack, cost);
    const Json report = sketch.report();
    std::string text;
    for (const Json& row : report["mpi_calls"][0]["sites"][0]["callers"]) {
        text += row["caller"]["name"].get<std::string>() + '>' + row["through"].get<std::string>() + ' ' +
                std::to_string(std::lround(100 * row["share"].get<double>())) + ';';
    }
    return text;
}

TEST(Wrappers, OfTheProgramAreThinAndHaveSeveralCallers) {
    const std::string call = ";MPI_Allreduce@libmpi.so.40";
    EXPECT_EQ(callers_of({{"main;heat;sum;base" + call, 30}, {"main;flow;sum;base" + call, 10}}),
              "heat>sum 75;flow>sum 25;");
    EXPECT_EQ(callers_of({{"main;heat;sum" + call, 30}}), "");
    EXPECT_EQ(
        callers_of({{"main;heat;solve" + call, 30}, {"main;flow;solve" + call, 10}, {"main;flow;solve", 20}}),
        "");
}

TEST(Wrappers, OfKnownLibrariesLeadToTheProgram) {
    const std::string call = ";MPI_Allreduce@libmpi.so.40";
    EXPECT_EQ(callers_of({{"main;step;KSPSolve@libpetsc.so;VecDot@libpetsc.so" + call, 1},
                          {"main;step;KSPSolve@libpetsc.so", 50}}),
              "step>KSPSolve 100;");
    EXPECT_EQ(
        callers_of(
            {{"main;solve(Foam::Pstream);double Foam::gSum<double>(List);reduce@libPstream.so" + call, 1}}),
        "solve(Foam::Pstream)>double Foam::gSum<double>(List) 100;");
}

TEST(Messages, ASpreadCoversOnlyTheRanksThatMakeTheCall) {
    ProfileSketch sketch;
    for (const std::int64_t wall_ns : {0, 100, 300}) {
        Rank& rank = sketch.add_rank();
        rank.wall_ns = 1000;
        add_tally(rank, mpi_tallies,
                  {wall_ns > 0 ? "MPI_Get" : "MPI_Init", sketch.location("main"), 1, wall_ns});
        add_tally(rank, peer_tallies, {MpiArguments::read, {{.peer = 0, .got = {wall_ns / 100, wall_ns}}}});
        sketch.spend("main", 500);
    }
    const Json report = sketch.report();
    EXPECT_EQ(report["mpi_calls"][0]["sites"][0]["wall_spread"].dump(),
              R"({"min":100,"mean":200,"max":300,"max_rank":2})");
    EXPECT_EQ(report["one_sided"].dump(),
              R"([{"from":0,"to":1,"count":1,"bytes":100},{"from":0,"to":2,"count":3,"bytes":300}])");
}

}  // namespace
}  // namespace mpiprof
