#include <gtest/gtest.h>
#include <sys/syscall.h>

#include <fstream>

#include "tests/unit/scratch_folder.hpp"
#include "wrappers/rundir/measured_record.hpp"
#include "wrappers/watch/open_files.hpp"
#include "wrappers/watch/wall_account.hpp"

namespace mpiprof {
namespace {

using namespace std::chrono_literals;

class WallAccountTest : public testing::Test {
protected:
    /// Ten milliseconds, of which the thread has slept some.
    void pass(std::int64_t asleep_ms, const std::optional<Wait>& seen, bool has_woken = true,
              bool is_overdue = false) {
        Interval interval{.begin = now,
                          .end = now + 10ms,
                          .time = {.on_core = (10 - asleep_ms) * 1'000'000, .asleep = asleep_ms * 1'000'000},
                          .has_woken = has_woken,
                          .is_overdue = is_overdue};
        if (seen) interval.sighting = {*seen};
        account.add(interval);
        now = interval.end;
        account.fill(record);
    }

    const Wait writing{WaitReason::writing, "/scratch/out"};
    const Wait sleeping{WaitReason::sleep};
    Moment now = std::chrono::steady_clock::now();
    std::int64_t sampled_ns = 0;
    PathSample last_sample;
    WallAccount account{now, [this](const PathSample& sample) {
                            sampled_ns += sample.ns;
                            last_sample = sample;
                        }};
    WatchRecord record;
};

TEST_F(WallAccountTest, ALongWaitGetsItsStartAndItsEnd) {
    pass(3, sleeping);
    pass(10, sleeping, false);
    pass(4, std::nullopt);
    EXPECT_EQ(record.waited(WaitReason::sleep), 17'000'000);
    EXPECT_EQ(sampled_ns, 17'000'000);
    EXPECT_EQ(record.time.total(), 30'000'000);
}

TEST_F(WallAccountTest, ShortWaitsBetweenLooksGoToTheLastShortOneThatWasSeen) {
    pass(1, writing);
    pass(0, std::nullopt);
    pass(5, sleeping);
    pass(10, sleeping, false);
    pass(0, std::nullopt);
    for (int look = 0; look < 8; ++look) pass(1, std::nullopt);
    EXPECT_EQ(record.time.file_wait, 9'000'000);
    EXPECT_EQ(record.time.blocked, 15'000'000);
    ASSERT_EQ(record.files.size(), 1U);
    EXPECT_EQ(record.files[0].ns, 9'000'000);
}

TEST_F(WallAccountTest, SleepHasTheMomentOfTheLookThatSawIt) {
    pass(3, sleeping);
    const Moment seen = now;
    pass(4, std::nullopt);
    EXPECT_EQ(last_sample.ns, 4'000'000);
    EXPECT_EQ(last_sample.moment, seen);
    EXPECT_FALSE(last_sample.is_inferred);
    pass(2, std::nullopt);
    EXPECT_EQ(last_sample.ns, 2'000'000);
    EXPECT_TRUE(last_sample.is_inferred);
}

TEST_F(WallAccountTest, SleepThatNoLookHasSeenGetsNoReason) {
    pass(2, std::nullopt);
    pass(5, sleeping, true, true);
    EXPECT_EQ(record.time.unmeasured, 7'000'000);
    pass(10, sleeping, false, true);
    EXPECT_EQ(record.time.blocked, 10'000'000);
}

TEST_F(WallAccountTest, UnseenSleepBetweenCallsForAFileIsItsWaiting) {
    account.add(Interval{.begin = now,
                         .end = now + 10ms,
                         .time = {.on_core = 2'000'000, .asleep = 8'000'000},
                         .file = "/scratch/out",
                         .hardly_computes = true,
                         .wakes_for_files = true});
    account.fill(record);
    EXPECT_EQ(record.time.file_wait, 8'000'000);
    EXPECT_EQ(record.time.unmeasured, 0);
    ASSERT_EQ(record.files.size(), 1U);
    EXPECT_EQ(record.files[0].ns, 8'000'000);
}

TEST_F(WallAccountTest, TheSeriesOfALongRunAddUpToTheRecord) {
    for (int look = 0; look < 5000; ++look) pass(look % 7, look % 2 == 0 ? writing : sleeping);
    Record measured;
    account.add_series_to(measured);
    std::int64_t sum = 0;
    for (const RecordLine& line : measured.lines) {
        const SlicedSeries series = parse_series(line).value();
        EXPECT_LE(series.values.size(), 128U);
        EXPECT_TRUE(std::ranges::is_sorted(series.values));
        sum += series.values.back();
    }
    EXPECT_EQ(sum, 50'000'000'000);

    add_watch_lines(measured, record);
    const WatchRecord read = parse_watch_lines(parse_record(format_record(measured))).value();
    EXPECT_EQ(read.time.total(), sum);
    EXPECT_EQ(read.waits, record.waits);
    EXPECT_EQ(read.files.at(0).path, "/scratch/out");
}

TEST(WatchLines, ImpossibleAmountsAreDamage) {
    Record whole;
    add_watch_lines(whole, {});
    for (const char* parts : {"1 2", "0 0 0 0 -1 0 0 0 0", "9223372036854775807 1 1 1 1 1 1 1 1", "x"}) {
        Record damaged = whole;
        damaged.lines[0].fields[0] = parts;
        EXPECT_FALSE(parse_watch_lines(damaged)) << parts;
    }
}

TEST(ThreadFiles, AKernelWithoutSchedulerStatisticsStillTellsTheCpuTime) {
    const ScratchFolder process;
    std::filesystem::create_directories(process.path() / "task/7");
    std::ofstream{process.path() / "task/7/stat"}
        << "7 (a) b) S 1 7 7 0 -1 4194304 90 0 0 0 120 30 0 0 20 0 1\n";
    std::ofstream{process.path() / "task/7/schedstat"} << "0 0 0\n";
    ThreadFiles files{process.path(), 7};
    const SchedulerCounts counts = files.scheduler_counts().value();
    EXPECT_FALSE(counts.is_exact);
    EXPECT_EQ(counts.on_core_ns, 1'500'000'000);
    EXPECT_EQ(files.status().value().state, 'S');
    EXPECT_FALSE(files.transfers());
}

constexpr std::int64_t mebibyte = 1 << 20;

std::pair<std::int64_t, std::int64_t> mebibytes_of(const FileTraffic& traffic) {
    return {traffic.read_bytes / mebibyte, traffic.written_bytes / mebibyte};
}

TEST(FileBytes, ReadsFromTheCacheCountUnlessTheyMayBeFromAPipe) {
    const CountedTransfers reads{.all = {{{8 * mebibyte, 8}, {}}}, .quiet_bytes = {8 * mebibyte, 0}};
    EXPECT_EQ(traffic_of_files(reads, {}, true).reads, 8);
    EXPECT_EQ(traffic_of_files(reads, {.has_other_source = true}, false).read_bytes, 0);
    EXPECT_EQ(
        traffic_of_files(reads, {.moved_bytes = {mebibyte, 0}, .has_other_source = true}, false).read_bytes,
        mebibyte);

    const CountedTransfers through_own_pipe{.all = {{{8 * mebibyte}, {8 * mebibyte}}}};
    EXPECT_EQ(mebibytes_of(traffic_of_files(through_own_pipe, {}, false)), std::pair(0L, 0L));
}

TEST(FileBytes, ThoseOfMpiOverSocketsAreLeftOut) {
    const CountedTransfers counted{.all = {{{50 * mebibyte}, {44 * mebibyte, 0, 4 * mebibyte}}},
                                   .quiet_bytes = {2 * mebibyte, 4 * mebibyte},
                                   .setting = {.wall_ns = 100, .mpi_ns = 40}};
    EXPECT_TRUE(shows_mpi_sockets(counted, {}));
    EXPECT_EQ(mebibytes_of(traffic_of_files(counted, {}, true)), std::pair(2L, 4L));
}

TEST(WaitReason, ADescriptorTellsAFileFromAPipe) {
    const ScratchFolder folder;
    const std::string path = std::filesystem::canonical(folder.path()) / "out";
    const OwnedDescriptor plain{open(path.c_str(), O_WRONLY | O_CREAT, 0600)};
    const OwnedDescriptor synchronous{open(path.c_str(), O_WRONLY | O_DSYNC)};
    const PipeEnds pipe = open_pipe();
    const auto writing_to = [](const OwnedDescriptor& file) {
        return explain_wait(getpid(), 'S', BlockingCall{SYS_write, {static_cast<Word>(file.get())}});
    };
    EXPECT_EQ(writing_to(plain).reason, WaitReason::writing);
    EXPECT_EQ(writing_to(plain).file, path);
    EXPECT_EQ(writing_to(synchronous).reason, WaitReason::syncing);
    EXPECT_EQ(writing_to(pipe.writing).reason, WaitReason::channel);

    const Wait opening = explain_wait(
        getpid(), 'D',
        BlockingCall{SYS_openat, {static_cast<Word>(AT_FDCWD), reinterpret_cast<Word>(path.c_str())}});
    EXPECT_EQ(opening.reason, WaitReason::metadata);
    EXPECT_EQ(opening.file, path);
    EXPECT_EQ(explain_wait(getpid(), 'T', BlockingCall{SYS_futex}).reason, WaitReason::stopped);
    EXPECT_EQ(explain_wait(getpid(), 'S', BlockingCall{SYS_ppoll}).reason, WaitReason::sleep);
}

}  // namespace
}  // namespace mpiprof
