#include "wrappers/collector/slices.hpp"

#include <gtest/gtest.h>

#include <numeric>

#include "wrappers/rundir/measured_record.hpp"

namespace mpiprof {
namespace {

using namespace std::chrono_literals;

TEST(Slices, ADayFitsAndNothingIsLost) {
    const Moment start{12345ms};
    Slices<std::int64_t> slices{start, 16};
    for (Moment now = start; now < start + 24h; now += 7s)
        slices.spread(now, now + 1s, [](std::int64_t& sum, std::int64_t ns) { sum += ns; });
    EXPECT_LE(slices.values().size(), 16U);
    EXPECT_GE(slices.values().size(), 8U);
    EXPECT_EQ(std::reduce(slices.values().begin(), slices.values().end()), 12343 * 1'000'000'000LL);
}

TEST(Slices, AMomentStaysInItsSliceWhenPairsAreJoined) {
    for (Moment start{1s}; start < Moment{2s}; start += 30ms) {
        Slices<int> slices{start, 8};
        slices.at(start + 100ms) += 1;
        slices.at(start + 3s);
        const std::int64_t place = (since_epoch_ns(start + 100ms) - slices.start_ns()) / slices.slice_ns();
        EXPECT_EQ(slices.values().at(static_cast<std::size_t>(place)), 1);
        EXPECT_EQ(slices.start_ns() % slices.slice_ns(), 0);
    }
}

TEST(Slices, ASeriesIsReadAsItWasWritten) {
    Record record;
    add_series(record, {"rss", "bytes", 1024, 512, {5, 9, 2, 2}});
    EXPECT_EQ(parse_series(record.lines[0]).value().values, (std::vector<std::int64_t>{5, 9, 2, 2}));
    for (const char* damaged : {"5 x", "5,4", "9223372036854775807 1"}) {
        record.lines[0].fields[4] = damaged;
        EXPECT_FALSE(parse_series(record.lines[0])) << damaged;
    }
}

}  // namespace
}  // namespace mpiprof
