#include "resolver/model/tallies.hpp"

#include <gtest/gtest.h>

#include "resolver/model/encoding.hpp"

namespace mpiprof {
namespace {

struct Step {
    std::string name;
    int depth = 0;
};

struct Rich {
    std::string name;
    std::vector<Step> steps;
    LocationId place;
    std::optional<std::uint64_t> address;
    std::optional<int> absent;
    std::array<std::uint8_t, 2> pair{};
    RankData data = RankData::complete;
    std::string last;
};

TEST(Tallies, GiveBackEveryKindOfField) {
    const Rich rich{"a", {{"b", -1}, {"", 2}}, {3}, UINT64_MAX, {}, {4, 5}, RankData::missing, "z"};
    const Tally tally = to_tally(rich);
    EXPECT_EQ(tally.key, (std::vector<std::string>{"a", "b", "", "z"}));
    EXPECT_EQ(tally.place, LocationId{3});
    EXPECT_EQ(encode(from_tally<Rich>(tally)), encode(rich));
}

TEST(Tallies, FromBeforeAFieldWasAddedLeaveItsDefault) {
    struct LongerStep {
        std::string name;
        int depth = 0;
        int added = 7;
    };
    Rank rank;
    add_tally(rank, TallyKind<Step>{"steps"}, {"a", 1});
    const std::vector<LongerStep> steps = tallies_of(rank, TallyKind<LongerStep>{"steps"});
    ASSERT_EQ(steps.size(), 1U);
    EXPECT_EQ(encode(steps[0]), encode(LongerStep{"a", 1, 7}));
    EXPECT_TRUE(tallies_of(rank, TallyKind<Step>{"others"}).empty());
}

TEST(Tallies, AFalseLengthAllocatesLittle) {
    EXPECT_LE(from_tally<Rich>({.values = {INT64_MAX}}).steps.size(), 1U);
    EXPECT_THROW(decode<std::vector<Step>>(encode(UINT64_MAX)), MalformedInput);
}

}  // namespace
}  // namespace mpiprof
