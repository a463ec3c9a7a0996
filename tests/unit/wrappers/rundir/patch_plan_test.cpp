#include "wrappers/rundir/patch_plan.hpp"

#include <gtest/gtest.h>

namespace mpiprof {
namespace {

Record record_of_one_probe() {
    const Patch patch{0x1000,
                      "12345",
                      "\xe9....",
                      std::string(probe_code_size, '\0'),
                      {{0x1005, 48, Fixup::Kind::distance, 4}}};
    Record record;
    add_plan(record, {.mark = "9f2c",
                      .path = "/lib/a.so",
                      .probes = {{.name = "solve", .patch = patch}},
                      .fulfilled = {"sol*"}});
    return record;
}

TEST(PatchPlans, ComeBackAsTheyWere) {
    const Record record = record_of_one_probe();
    const std::vector<ModulePlan> plans = read_plans(parse_record(format_record(record)));
    ASSERT_EQ(plans.size(), 1U);
    EXPECT_EQ(plans[0].probes.at(0).patch.value_or(Patch{}).fixups.at(0).target, 0x1005U);
    Record again;
    add_plan(again, plans[0]);
    EXPECT_EQ(format_record(again), format_record(record));
}

TEST(PatchPlans, ADamagedOneIsNotApplied) {
    Record cut = record_of_one_probe();
    cut.lines.pop_back();
    EXPECT_TRUE(read_plans(cut).empty());
    Record beyond_its_code = record_of_one_probe();
    beyond_its_code.lines.at(2).fields.back() = "4101 125 1 4";
    EXPECT_TRUE(read_plans(beyond_its_code).empty());
}

TEST(PatchPlans, AWishThatFitsNothingGetsTheNearestNames) {
    const std::vector<ModulePlan> plans{{.fulfilled = {"solve"}, .near_names = {"fftw_execute_dft", "main"}},
                                        {.near_names = {"fftw_execute"}}};
    const std::vector<Problem> problems = unfulfilled_wishes({.probes = {"solve", "fftw_exec"}}, plans);
    ASSERT_EQ(problems.size(), 1U);
    EXPECT_EQ(problems[0].remedy, "the nearest names are fftw_execute, fftw_execute_dft");
}

}  // namespace
}  // namespace mpiprof
