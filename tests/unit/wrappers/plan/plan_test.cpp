#include "wrappers/plan/plan.hpp"

#include <gtest/gtest.h>

#include "wrappers/plan/rank_identity.hpp"

namespace mpiprof {
namespace {

RankIdentity identity_from(std::initializer_list<std::pair<const char*, const char*>> variables) {
    Environment environment;
    for (const auto& [name, value] : variables) environment.set(name, value);
    return identify_rank(environment);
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

}  // namespace
}  // namespace mpiprof
