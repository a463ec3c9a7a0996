#include <gtest/gtest.h>

#include "tests/unit/scratch_folder.hpp"
#include "wrappers/counters/counter.hpp"
#include "wrappers/counters/event.hpp"

namespace mpiprof {
namespace {

using Names = std::vector<std::string>;
using Groups = std::vector<std::size_t>;

CountPlan plan_of(const std::string& list) {
    return plan_counts(Names{list});
}

Names ratios_of(const CountPlan& plan) {
    Names ratios;
    for (const RatioRule& ratio : plan.ratios)
        ratios.push_back(ratio.name + '=' + ratio.numerator + '/' + ratio.denominator);
    return ratios;
}

TEST(CountPlan, TheDefaultEventsOfEachRatioShareAGroup) {
    const CountPlan plan = plan_counts({});
    EXPECT_EQ(plan.groups, (Groups{0, 1, 1, 3, 3, 5, 5, 0, 0}));
    EXPECT_EQ(ratios_of(plan), (Names{"CPUs-used=task-clock/wall-time", "IPC=instructions/cycles",
                                      "branch-miss-rate=branch-misses/branches",
                                      "cache-miss-rate=cache-misses/cache-references"}));
}

TEST(CountPlan, RatiosThatShareAnEventShareAGroup) {
    EXPECT_EQ(plan_of("instructions,branches,stalled-cycles-backend,cpu-cycles").groups,
              (Groups{0, 1, 0, 0}));
}

TEST(CountPlan, OnlyEventsOfOneModeFormARatio) {
    const CountPlan plan = plan_of("cycles:k,instructions:u,cycles:u");
    EXPECT_EQ(plan.groups, (Groups{0, 1, 1}));
    EXPECT_EQ(ratios_of(plan), Names{"IPC:u=instructions:u/cycles:u"});
}

TEST(CountPlan, EachCacheHasItsMissRate) {
    const CountPlan plan =
        plan_of("LLC-load-misses,dTLB-stores,LLC-loads,dTLB-store-misses,dTLB-load-misses");
    EXPECT_EQ(plan.groups, (Groups{0, 1, 0, 1, 4}));
    EXPECT_EQ(ratios_of(plan), (Names{"LLC-load-miss-rate=LLC-load-misses/LLC-loads",
                                      "dTLB-store-miss-rate=dTLB-store-misses/dTLB-stores"}));
    EXPECT_EQ(plan.events[3].code, (CounterCode{3, 0x10103}));
}

TEST(CountPlan, BracesMakeAGroupAndARepeatCountsOnce) {
    const CountPlan plan = plan_counts(Names{"{r01c2,cycles},r00c0", "instructions,r00c0,wall-time"});
    EXPECT_EQ(plan.groups, (Groups{0, 0, 2, 0}));
    EXPECT_EQ(plan.events[0].code, (CounterCode{4, 0x1c2}));
}

TEST(EventList, CommasBetweenSlashesBelongToTheEvent) {
    EXPECT_EQ(event_list_pieces("cpu/event=1,umask=2/u,{a,b}:k"),
              (std::vector<std::string_view>{"cpu/event=1,umask=2/u", ",", "{", "a", ",", "b", "}", ":k"}));
    for (const char* wrong : {"", "a,", ",a", "{}", "{a,{b}}", "a}", "a{b}", "{a}b"})
        EXPECT_THROW(parse_event_lists(Names{wrong}), Error) << wrong;
}

TEST(EventList, OnlyADecimalCountMakesOprofilesForm) {
    for (const char* other : {"cycles", "cycles:u", "L2_RQSTS:0x3f", "skx::L2_RQSTS:MISS", "4:192"})
        EXPECT_FALSE(parse_oprofile_spec(other)) << other;
    const OprofileSpec spec = parse_oprofile_spec("skx::L2_RQSTS:6000:0x3f:0").value_or(OprofileSpec{});
    EXPECT_EQ(std::tie(spec.name, spec.count, spec.unit_mask, spec.kernel, spec.user),
              std::tuple("skx::L2_RQSTS", 6000U, "0x3f", false, true));
    EXPECT_THROW(parse_oprofile_spec("a:1:0:0:0"), Error);
    EXPECT_THROW(parse_oprofile_spec("a:1:0:1:1:1"), Error);
}

TEST(KernelEvents, TermsGoWhereTheirFormatsSay) {
    const ScratchFolder pmu;
    pmu.write("type", "8\n");
    pmu.write("format/event", "config:0-7,32-35\n");
    pmu.write("format/umask", "config:8-15\n");
    pmu.write("format/edge", "config:18\n");
    pmu.write("format/latency", "config1:0-15\n");
    pmu.write("events/loads", "event=0xcd,umask=0x1,latency=3\n");
    EXPECT_EQ(encode_pmu_event(pmu.path(), "event=0x1c7,umask=2,edge"), (CounterCode{8, 0x1000402c7}));
    EXPECT_EQ(encode_pmu_event(pmu.path(), "loads,latency=32"), (CounterCode{8, 0x1cd, 32}));
    for (const char* wrong : {"umask=0x100", "stores", "event=x", ""})
        EXPECT_FALSE(encode_pmu_event(pmu.path(), wrong)) << wrong;
}

TEST(UnitMasks, ANamedCombinationBeatsItsParts) {
    const std::vector<UnitMask> masks{{"A", "", 1}, {"B", "", 2}, {"BOTH", "", 3}, {"C", "", 8}};
    EXPECT_EQ(decode_unit_mask(masks, 3).selected.at(0).name, "BOTH");
    const MaskMeaning meaning = decode_unit_mask(masks, 0x19);
    EXPECT_EQ(meaning.selected.size(), 2U);
    EXPECT_EQ(meaning.unknown_bits, 0x10U);
}

TEST(NearestNames, SurviveAnotherOrderOfWords) {
    const Names names{"RETIRED_INSTRUCTIONS", "RETIRED_OPS", "cycles"};
    EXPECT_EQ(nearest_names("inst_retired", names).at(0), "RETIRED_INSTRUCTIONS");
    EXPECT_EQ(nearest_names("cycels", names), Names{"cycles"});
    EXPECT_EQ(nearest_names("zzz", names), Names{});
}

}  // namespace
}  // namespace mpiprof
