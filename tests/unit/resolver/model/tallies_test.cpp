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

// Caches hold these bytes, so they change only together with the cache's version.

TEST(Tallies, ArePackedWithTheirPlacesApart) {
    TallyList list;
    list.add({.key = {"ab"}, .values = {-1, 64}});
    list.bytes.set_aside();
    list.add({.place = {7}, .values = {1}});
    EXPECT_EQ(list.bytes.read(), std::string("\1\2ab\0\2\1\x80\1\0\1\1\2", 13));
    list.places.at(0) = {8};
    std::vector<Tally> tallies;
    list.for_each([&](const Tally& tally) { tallies.push_back(tally); });
    EXPECT_EQ(encode(tallies), encode(std::vector<Tally>{{{"ab"}, {}, {-1, 64}}, {{}, {8}, {1}}}));
}

TEST(PointLists, TakeTwoBytesForASmallEvenStep) {
    const PointList list{{{10, 1}, {20, 3}, {30, 2}}};
    EXPECT_EQ(encode(list), std::string("\7\3\24\2\0\4\0\1", 8));
}

TEST(PointLists, GiveBackAnyNumbers) {
    const std::vector<SeriesPoint> points{{INT64_MIN, INT64_MAX}, {0, INT64_MIN}, {INT64_MAX, -1}};
    EXPECT_EQ(encode(decode<PointList>(encode(PointList{points})).unpack()), encode(points));
    EXPECT_TRUE(PointList{std::vector<SeriesPoint>{}}.empty());
}

TEST(StoredBytes, BeyondTheLimitOfMemoryNeedAFile) {
    std::optional<StoredBytes> large{std::string(StoredBytes::memory_limit, 'a')};
    const std::string more(1000, 'b');
    const std::string folder = testing::TempDir();
    setenv("TMPDIR", "/nonexistent", 1);
    EXPECT_THROW(StoredBytes{more}, Error);
    setenv("TMPDIR", folder.c_str(), 1);
    const std::array spilled{StoredBytes{more}, StoredBytes{more + 'c'}};
    large.reset();
    EXPECT_EQ(spilled[0].read(), more);
    EXPECT_EQ(spilled[1].read(), more + 'c');
}

}  // namespace
}  // namespace mpiprof
