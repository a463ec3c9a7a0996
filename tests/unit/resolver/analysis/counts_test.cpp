#include "resolver/analysis/counts/counts.hpp"

#include <gtest/gtest.h>

namespace mpiprof {
namespace {

using Values = std::vector<std::optional<double>>;

enum Place : std::size_t { wall_time, cycles, instructions, ipc };

CountRecord record_of(std::vector<RawCount> counts, const std::vector<ScopeCounts>& regions = {}) {
    CountRecord record{
        {{"cycles", "events"}, {"instructions", "events"}}, {{"IPC", "instructions", "cycles"}}, regions};
    record.scopes.insert(record.scopes.begin(), {.counts = std::move(counts)});
    return record;
}

Counts merged(const std::vector<RepetitionCounts>& repetitions) {
    std::vector<CountedRank> ranks;
    for (RankNumber rank = 0; rank < repetitions[0].size(); ++rank) ranks.push_back({rank});
    return merge_counts(ranks, repetitions);
}

TEST(MergeCounts, AMultiplexedCountIsScaledAndFlagged) {
    const Counts counts =
        merged({{record_of({{"cycles", 100, 1000, 250}, {"instructions", 150, 1000, 250}}),
                 record_of({{"cycles", 600, 1000, 1000}, {"instructions", 300, 1000, 1000}})}});
    const std::vector<Figure>& figures = counts.program.figures;
    EXPECT_EQ(figures[cycles].by_rank, (Values{400, 600}));
    EXPECT_EQ(figures[cycles].running, 0.25);
    EXPECT_EQ(figures[ipc].by_rank, (Values{1.5, 0.5}));
    EXPECT_EQ(figures[ipc].total, 0.9);
    EXPECT_TRUE(figures[ipc].is_multiplexed());
    EXPECT_FALSE(figures[wall_time].is_multiplexed());
}

TEST(MergeCounts, ACounterThatNeverRanIsNotZero) {
    const Counts counts = merged({{record_of({{"cycles", 0, 1000, 0}, {"instructions", 5}})}});
    EXPECT_EQ(counts.program.figures[cycles].total, std::nullopt);
    EXPECT_NE(counts.program.figures[cycles].unavailable, "");
    EXPECT_EQ(counts.program.figures[ipc].total, std::nullopt);
}

TEST(MergeCounts, ARatioCoversOnlyTheRanksThatHaveBothEvents) {
    const Counts counts =
        merged({{record_of({{"cycles", 100}, {"instructions", 200}}), record_of({{"cycles", 900}}), {}}});
    EXPECT_EQ(counts.program.figures[cycles].total, 1000);
    EXPECT_EQ(counts.program.figures[instructions].by_rank, (Values{200, std::nullopt, std::nullopt}));
    EXPECT_EQ(counts.program.figures[ipc].total, 2);
}

TEST(MergeCounts, APartialRankIsInTheTotalAndNotInTheSpread) {
    const std::vector<RepetitionCounts> records{
        {record_of({{"cycles", 30}, {wall_time_event, 7}}), record_of({{"cycles", 1}}),
         record_of({{"cycles", 10}, {wall_time_event, 9}}), record_of({{"cycles", 30}})}};
    const Counts counts = merge_counts({{4}, {5, "", false}, {6}, {7}}, records);
    const FigureSpread spread = counts.program.figures[cycles].spread.value_or(FigureSpread{});
    EXPECT_EQ(counts.program.figures[cycles].total, 71);
    EXPECT_EQ(std::tie(spread.min, spread.max, spread.max_rank), std::tuple(10, 30, 4U));
    EXPECT_DOUBLE_EQ(spread.mean, 70.0 / 3);
    EXPECT_EQ(counts.program.figures[wall_time].total, 9);
}

TEST(MergeCounts, RepetitionsGiveTheirMedian) {
    std::vector<RepetitionCounts> repetitions;
    for (const std::uint64_t count : {10U, 1000U, 30U, 20U})
        repetitions.push_back({record_of({{"cycles", count}})});
    const Figure figure = merged(repetitions).program.figures[cycles];
    EXPECT_EQ(figure.total, 25);
    EXPECT_EQ(figure.by_repetition, (std::vector<double>{10, 1000, 30, 20}));
}

TEST(MergeCounts, TheCostOfMeasuringComesOffAfterScalingAndNeverBelowZero) {
    const Counts counts = merged(
        {{record_of({}, {{{"a"}, 1, 1, {{"cycles", 100, 10, 5, 50}, {"instructions", 40, 0, 0, 50}}}})}});
    EXPECT_EQ(counts.regions.at(0).figures[cycles].total, 150);
    EXPECT_EQ(counts.regions.at(0).figures[instructions].total, 0);
}

TEST(MergeCounts, RegionsFormATreeWhicheverRankEnteredThem) {
    const Counts counts = merged({{record_of({}, {{{"z"}, 1}, {{"b"}, 2}}),
                                   record_of({}, {{{"z", "in"}, 3}, {{"b"}, 4}, {{"open", "c"}, 5}})}});
    std::vector<std::pair<std::string, std::uint64_t>> rows;
    for (const CountedScope& region : counts.regions) rows.emplace_back(region.path.back(), region.calls);
    EXPECT_EQ(rows, (decltype(rows){{"z", 1}, {"in", 3}, {"b", 6}, {"open", 0}, {"c", 5}}));
}

}  // namespace
}  // namespace mpiprof
