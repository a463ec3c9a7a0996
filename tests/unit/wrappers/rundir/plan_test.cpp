#include "wrappers/rundir/plan.hpp"

#include <gtest/gtest.h>

#include "tests/unit/scratch_folder.hpp"
#include "wrappers/rundir/base64.hpp"
#include "wrappers/rundir/rank_identity.hpp"
#include "wrappers/rundir/sealed_variables.hpp"

namespace mpiprof {
namespace {

using Variables = std::initializer_list<std::pair<const char*, const char*>>;
using Names = std::vector<std::string>;

Environment with(Variables variables, Environment environment = {}) {
    for (const auto& [name, value] : variables) environment.set(name, value);
    return environment;
}

RankIdentity identity_from(Variables variables) {
    return identify_rank(with(variables), {}, {});
}

/// Of the second of two tasks of srun --mpi=pmix.
Environment slurm_task() {
    return with({{"PMIX_RANK", "1"}, {"SLURM_PROCID", "1"}, {"SLURM_NTASKS", "2"}, {"SLURM_LOCALID", "0"}});
}

TEST(Plan, TravelsAsOnePlainWord) {
    Plan plan{.run_directory = "/a b/\t\n\\\xff:'", .ranks = RankSelection::parse("0,4-7")};
    plan.tool = {.name = "perf", .arguments = {"", "--x=$y"}, .call_graph = CallGraph::none, .max_size = 5};
    for (int length = 0; length < 3; ++length, plan.run_id += 'x') {
        const std::string word = encode_plan(plan);
        EXPECT_EQ(word.find_first_of(" \t\n:'\"$\\=/+"), std::string::npos);
        const Plan decoded = decode_plan(word);
        EXPECT_EQ(decoded.run_directory, plan.run_directory);
        EXPECT_EQ(decoded.tool.arguments, plan.tool.arguments);
        EXPECT_EQ(decoded.tool.call_graph, CallGraph::none);
        EXPECT_EQ(encode_plan(decoded), word);
    }
}

TEST(Plan, CutOrForeignWordsAreRefused) {
    const std::string word = encode_plan({});
    EXPECT_THROW(decode_plan(word.substr(0, word.size() - 2)), Error);
    EXPECT_THROW(decode_plan("plan-99.0.0_" + word.substr(word.find('_') + 1)), Error);
    EXPECT_THROW(decode_plan("./a.out"), Error);
}

TEST(RankIdentity, EachLauncherIsKnown) {
    for (const char* variable :
         {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PMI_ID", "SLURM_PROCID", "MV2_COMM_WORLD_RANK",
          "FLUX_TASK_RANK", "PALS_RANKID", "JSM_NAMESPACE_RANK"}) {
        EXPECT_EQ(identity_from({{variable, "5"}}).rank, 5U) << variable;
    }
    EXPECT_EQ(identity_from({{"PMI_RANK", "-1"}}).variable, "");
}

TEST(RankIdentity, MpirunInsideSbatchWins) {
    const RankIdentity identity =
        identity_from({{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "2"}, {"PMI_RANK", "3"}, {"PMI_SIZE", "8"}});
    EXPECT_EQ(identity.rank, 3U);
    EXPECT_EQ(identity.size, 8U);
}

TEST(RankIdentity, SrunGivesSizesBesidePmix) {
    const RankIdentity identity = identity_from({{"PMIX_RANK", "12"},
                                                 {"SLURM_PROCID", "12"},
                                                 {"SLURM_NTASKS", "14"},
                                                 {"SLURM_NODEID", "3"},
                                                 {"SLURM_STEP_TASKS_PER_NODE", "4(x3),2"}});
    EXPECT_EQ(identity.size, 14U);
    EXPECT_EQ(identity.local_size, 2U);
    EXPECT_EQ(identity.interfaces, std::vector<std::string>{"pmix"});
}

TEST(RankIdentity, TheKnownLaunchersVariableWins) {
    const Environment environment = with({{"PMI_RANK", "3"}, {"PMI_FD", "5"}}, slurm_task());
    const RankIdentity by_hydra = identify_rank(environment, Names{"PMI_RANK", "PMI_ID"}, {});
    EXPECT_EQ(by_hydra.rank, 3U);
    EXPECT_EQ(by_hydra.interfaces, Names{"pmi"});
    EXPECT_EQ(by_hydra.clashes, Names{"PMIX_RANK"});
    EXPECT_EQ(identify_rank(environment, Names{"SLURM_PROCID"}, {}).rank, 1U);
    EXPECT_EQ(identify_rank(slurm_task(), Names{"PMI_RANK"}, {}).rank, 1U) << "a site's mpirun may run srun";
}

TEST(RankIdentity, AnOuterLauncherThatAgreesByChanceGivesNoSize) {
    const RankIdentity identity = identify_rank(with({{"PMI_ID", "1"}}, slurm_task()), Names{"PMI_ID"}, {});
    EXPECT_EQ(identity.size, std::nullopt);
    EXPECT_EQ(identity.local_rank, std::nullopt);
}

TEST(RankIdentity, TheNearestDaemonTellsTheLauncher) {
    const Environment environment = with({{"OMPI_COMM_WORLD_RANK", "0"}, {"PMI_RANK", "3"}}, slurm_task());
    const Ancestor script{"wrapper.sh", environment};
    const Ancestor slurm{"slurmstepd", std::nullopt};
    EXPECT_EQ(identify_rank(environment, {}, std::vector{script, slurm}).rank, 1U);
    const Ancestor proxy{"hydra_pmi_proxy", Environment{}};
    EXPECT_EQ(identify_rank(environment, {}, std::vector{script, proxy, slurm}).rank, 3U);
}

TEST(RankIdentity, AnUnknownLauncherIsToldByWhatItChanged) {
    const Environment outer = with({{"OMPI_COMM_WORLD_RANK", "0"}}, slurm_task());
    const std::vector<Ancestor> ancestors{{"launch", outer}, {"orted", slurm_task()}};
    EXPECT_EQ(identify_rank(with({{"PALS_RANKID", "7"}}, outer), {}, ancestors).rank, 7U);
}

TEST(SealedVariables, NeedTheirKeyFromTheEnvironmentOrTheRunDirectory) {
    const ScratchFolder scratch;
    const Names variables{"TOKEN=open\tsesame\n", "LONG=" + std::string(1000, 'x'), "EMPTY="};
    Plan plan{.run_directory = scratch.path(), .loader = {.variables = variables}};
    const std::string key = seal_variables(plan, "TEST_KEY");
    const std::string word = encode_plan(plan);
    EXPECT_EQ(from_base64(word.substr(word.find('_') + 1)).find("sesame"), std::string::npos);
    const auto arrived = [&word] {
        Plan on_rank = decode_plan(word);
        unseal_variables(on_rank, on_rank.run_directory);
        return on_rank.loader.variables;
    };

    setenv("TEST_KEY", key.c_str(), 1);
    EXPECT_EQ(arrived(), variables);
    EXPECT_EQ(std::getenv("TEST_KEY"), nullptr);
    {
        const KeyFile file{scratch.path(), key};
        EXPECT_EQ(arrived(), variables);
    }
    setenv("TEST_KEY", seal_variables(plan, "TEST_KEY").c_str(), 1);
    EXPECT_THROW(arrived(), Error) << "another job's key";
}

}  // namespace
}  // namespace mpiprof
