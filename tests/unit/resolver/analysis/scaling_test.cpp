#include "resolver/analysis/scaling/scaling.hpp"

#include <gtest/gtest.h>

namespace mpiprof {
namespace {

constexpr double second_ns = 1e9;

/// In seconds. A function's mean time is work.
TimedRun made_run(std::size_t ranks, const std::map<std::string, double>& functions,
                  const std::map<TimeUse, double>& others = {}) {
    TimedRun run{
        .name = "run" + std::to_string(ranks), .ranks = ranks, .knows_waits = true, .sample_ns = 1e6};
    run.program = "a.out";
    TimeUses& uses = run.uses.emplace();
    for (const auto& [name, seconds] : functions)
        uses[TimeUse::work] += run.code[{.function = name}].mean_ns = seconds * second_ns;
    for (const auto& [use, seconds] : others) uses[use] = seconds * second_ns;
    for (const double ns : uses.ns) run.wall_ns += static_cast<std::int64_t>(ns);
    return run;
}

Json scaling_json(std::vector<TimedRun> runs, bool is_weak = false) {
    Report report = scaling_report(compare_scaling(std::move(runs), is_weak));
    return Json::parse(json_report(report, {}));
}

std::vector<std::string> kinds_in(const Json& report) {
    std::vector<std::string> kinds;
    for (const Json& finding : report["findings"]) kinds.push_back(finding["kind"]);
    return kinds;
}

TEST(Scaling, AProgramThatScalesHasNoFinding) {
    const Json report = scaling_json({made_run(2, {{"solve", 80}}), made_run(16, {{"solve", 10.5}})});
    EXPECT_TRUE(report["findings"].empty());
    EXPECT_TRUE(report["warnings"].empty());
    EXPECT_NEAR(report["runs"][1]["speedup"], 7.62, 0.01);
    EXPECT_NE(report["notes"].dump().find("scales well"), std::string::npos);
}

TEST(Scaling, StartUpIsNoFinding) {
    const Json report = scaling_json({made_run(1, {{"solve", 2}}, {{TimeUse::startup, 0.5}}),
                                      made_run(2, {{"solve", 1}}, {{TimeUse::startup, 0.5}})});
    EXPECT_TRUE(report["findings"].empty());
    EXPECT_EQ(report["runs"][1]["lost_startup_ns"], 250'000'000);
}

TEST(Scaling, TellsHowEachFunctionFails) {
    const Json report =
        scaling_json({made_run(1, {{"solve", 80}, {"read", 8}, {"halo", 1}, {"bound", 16}}),
                      made_run(8, {{"solve", 10}, {"read", 8}, {"halo", 5}, {"bound", 6}, {"new", 2}})});
    std::vector<std::string> rows;
    for (const Json& row : report["functions"])
        rows.push_back(row["name"].get<std::string>() + ' ' + row["growth"].dump());
    EXPECT_EQ(rows, (std::vector<std::string>{"read \"does not divide\"", "halo \"grows\"",
                                              "bound \"divides in part\"", "new \"appears\"", "solve null"}));
    EXPECT_EQ(report["functions"][0]["lost_ns"], 7'000'000'000);
    EXPECT_EQ(report["findings"][0]["function"], "read");
}

TEST(Scaling, OrdersTheCausesByTheirLoss) {
    TimedRun large = made_run(4, {{"solve", 10}},
                              {{TimeUse::imbalance, 2}, {TimeUse::waiting, 1}, {TimeUse::transfer, 4}});
    large.code[{.function = "solve"}].excess_ns = 2 * second_ns;
    large.code[{"MPI_Alltoall", "transpose", "/src/fft.c", 7}] = {.mean_ns = 4 * second_ns, .wait_ns = 0};
    large.code[{"MPI_Barrier", "main", "/src/main.c", 9}] = {.mean_ns = 3 * second_ns,
                                                             .wait_ns = 3 * second_ns};
    const Json report = scaling_json({made_run(1, {{"solve", 40}}), large});
    EXPECT_EQ(kinds_in(report), (std::vector<std::string>{"transfer", "imbalance", "waiting"}));
    EXPECT_EQ(
        report["findings"][0]["text"],
        "4.00 s (24%) are lost in the transfer of messages. The largest part is in MPI_Alltoall at fft.c:7.");
    EXPECT_EQ(report["findings"][1]["function"], "solve");
    EXPECT_EQ(report["findings"][2]["function"], "main");
    EXPECT_EQ(report["functions"][0]["growth"], "is uneven");
}

TEST(Scaling, WeakScalingLosesWhatGrows) {
    const Json report =
        scaling_json({made_run(1, {{"solve", 8}}), made_run(8, {{"solve", 8}, {"search", 2}})}, true);
    EXPECT_DOUBLE_EQ(report["runs"][1]["efficiency"], 0.8);
    EXPECT_DOUBLE_EQ(report["runs"][1]["speedup"], 6.4);
    EXPECT_EQ(report["findings"][0]["function"], "search");
}

TEST(Scaling, SharedCoresAreNotBlamedOnTheProgram) {
    const TimedRun crowded = made_run(8, {{"solve", 1}}, {{TimeUse::core_wait, 3}, {TimeUse::waiting, 4}});
    const Json alone = scaling_json({made_run(1, {{"solve", 8}}), crowded});
    EXPECT_EQ(kinds_in(alone), std::vector<std::string>{"oversubscribed"});
    EXPECT_NE(alone["warnings"].dump().find("the ranks of run8 shared cores"), std::string::npos);

    const Json with_choice =
        scaling_json({made_run(1, {{"solve", 8}}), made_run(2, {{"solve", 4}}), crowded});
    EXPECT_EQ(with_choice["judged_ranks"], 2);
    EXPECT_TRUE(with_choice["findings"].empty());
}

TEST(Scaling, TakesTheMedianOfRepeatedRuns) {
    const Json report = scaling_json({made_run(2, {{"solve", 9}}), made_run(1, {{"solve", 8}}),
                                      made_run(2, {{"solve", 4}}), made_run(2, {{"solve", 5}})});
    EXPECT_EQ(report["runs"][1]["wall_ns"], 5'000'000'000);
    EXPECT_EQ(report["runs"][1]["repetitions"], 3);
}

TEST(Scaling, WaitingIsUnknownWhereOneRunLacksIt) {
    TimedRun old = made_run(1, {{"solve", 8}});
    old.knows_waits = false;
    const Json run = scaling_json(
        {old, made_run(2, {{"solve", 4}}, {{TimeUse::waiting, 1}, {TimeUse::transfer, 2}})})["runs"][1];
    EXPECT_TRUE(run["lost_waiting_ns"].is_null());
    EXPECT_EQ(run["lost_mpi_ns"], 3'000'000'000);
}

TEST(Scaling, AProgramMayBeNamedAfterItsSize) {
    TimedRun renamed = made_run(4, {{"solve", 2}});
    renamed.program = "a.out.4";
    EXPECT_NO_THROW(compare_scaling({made_run(1, {{"solve", 8}}), renamed}, false));
    EXPECT_THROW(compare_scaling({made_run(1, {{"integrate", 8}}), renamed}, false), Error);
}

}  // namespace
}  // namespace mpiprof
