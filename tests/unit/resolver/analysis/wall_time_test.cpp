#include <gtest/gtest.h>

#include "resolver/import/kinds.hpp"
#include "resolver/import/run/resources.hpp"
#include "resolver/import/run/watch_kinds.hpp"
#include "tests/unit/resolver/analysis/profile_sketch.hpp"

namespace mpiprof {
namespace {

/// Ranks that run for ten seconds. What they do not spend otherwise is MPI.
class WatchedJob : public testing::Test {
protected:
    void compute(std::int64_t seconds, const std::string& stack = "main;work") {
        sketch.spend(stack, seconds * one_second);
        watch.time.on_core += seconds * one_second;
        watch.cpu_ns += seconds * one_second;
    }

    void wait(std::int64_t seconds, WaitReason reason, ThreadState state, std::string_view stack) {
        for (const std::string_view frame : split(stack, ';')) {
            add_tally(*rank, blocked_frame_tallies, {sketch.location(frame), frame == "main" ? 0 : frames});
            ++frames;
        }
        add_tally(*rank, blocked_time_tallies, {state, frames, seconds * one_second, 1});
        (is_file_wait(reason) ? watch.time.file_wait : watch.time.blocked) += seconds * one_second;
        watch.waits[static_cast<std::size_t>(reason)] += seconds * one_second;
    }

    void write(std::int64_t seconds, WaitReason reason = WaitReason::writing) {
        wait(seconds, reason, ThreadState::file, "main;dump;H5Dwrite@libhdf5.so.103;__write@libc.so.6");
        watch.files = {{"/scratch/dump.h5", seconds * one_second}};
    }

    void call_mpi(std::int64_t seconds, const std::string& function) {
        add_tally(*rank, mpi_tallies,
                  {.function = function,
                   .call_site = sketch.location("dump"),
                   .calls = 1,
                   .wall_ns = seconds * one_second});
    }

    /// The rank has a core to itself, but other programs keep that busy.
    void share_core(std::int64_t own_code_ms, std::int64_t in_all_ms) {
        const std::string core = std::to_string(rank->number);
        watch.time.core_wait = own_code_ms * 1'000'000;
        add_tally(*rank, placement_tallies,
                  {.given_cpus = core,
                   .allowed_cpus = core,
                   .job_cpus = 64,
                   .watched_ns = 10 * one_second,
                   .run_ns = 10 * one_second - in_all_ms * 1'000'000,
                   .wait_ns = in_all_ms * 1'000'000,
                   .load = 1000,
                   .busy_threads = {{core, 1}}});
    }

    void end_rank(std::int64_t other_threads_seconds = 0) {
        watch.time.mpi = 10 * one_second - watch.time.total();
        watch.is_mpi_timed = true;
        rank->wall_ns = 10 * one_second;
        rank->cpu_ns = watch.cpu_ns + other_threads_seconds * one_second;
        add_tally(*rank, watch_tallies, watch);
    }

    void next_rank() {
        end_rank();
        rank = &sketch.add_rank();
        watch = fresh_watch;
        frames = 0;
    }

    /// Null where there is none.
    Json finding(std::string_view kind, std::int64_t other_threads_seconds = 0) {
        end_rank(other_threads_seconds);
        report = sketch.report();
        for (const Json& found : report["findings"]) {
            if (found["kind"].get<std::string>() == kind) return found;
        }
        return {};
    }

    static void expect_in(const Json& text, std::string_view part) {
        EXPECT_NE(text.get<std::string>().find(part), std::string::npos) << text;
    }

    const WatchRecord fresh_watch{.threads = {0}, .traffic = FileTraffic{}};
    ProfileSketch sketch;
    Rank* rank = &sketch.add_rank();
    WatchRecord watch = fresh_watch;
    std::uint32_t frames = 0;
    Json report;
};

TEST_F(WatchedJob, StacksTellWhatWasDoneOnACoreAndWhatWasSleptIn) {
    compute(2);
    compute(1, "main;__sprintf_chk@libc.so.6;vfprintf@libc.so.6");
    compute(1, "main;dump;fprintf@libc.so.6;__printf_fp@libc.so.6");
    compute(1, "main;GOMP_parallel@libgomp.so.1");
    compute(1, "_dl_start@ld-linux-x86-64.so.2");
    wait(1, WaitReason::lock, ThreadState::lock, "main;GOMP_parallel@libgomp.so.1");
    sketch.spend("clone3@libc.so.6;worker;fwrite@libc.so.6", one_second);
    watch.traffic = {.written_bytes = 1};
    EXPECT_TRUE(finding("blocked").is_null());
    const Json expected{{"compute", 3 * one_second},
                        {"mpi", 3 * one_second},
                        {"io", one_second},
                        {"blocked", 0},
                        {"core_wait", 0},
                        {"openmp_wait", 2 * one_second},
                        {"startup", one_second},
                        {"unmeasured", 0}};
    EXPECT_EQ(report["ranks"][0]["time"], expected);
}

TEST_F(WatchedJob, WritingWithoutAnyFileIsNoIo) {
    compute(5, "main;write@libc.so.6");
    EXPECT_TRUE(finding("io").is_null());
}

TEST_F(WatchedJob, TheKernelsCountStandsInWhereSamplesDoNotSeeTheKernel) {
    compute(4);
    watch.time.file_on_core = 3 * one_second;
    watch.cpu_ns += 3 * one_second;
    EXPECT_EQ(finding("io")["lost_ns"], 3 * one_second);
}

TEST_F(WatchedJob, OneRankWritesForAll) {
    compute(6);
    write(4);
    next_rank();
    compute(6);
    const Json found = finding("io");
    EXPECT_EQ(
        found["text"],
        "4.00 s (40%) are lost in I/O on rank 0 in dump, which calls H5Dwrite. The file that takes longest is "
        "/scratch/dump.h5. One rank does it all, and the others cannot go on meanwhile.");
    EXPECT_EQ(found["function"], "dump");
    expect_in(found["remedy"], "MPI-IO");
}

TEST_F(WatchedJob, ARankThatWritesWhileTheOthersComputeCostsNothing) {
    write(7);
    next_rank();
    compute(9);
    EXPECT_TRUE(finding("io").is_null());
}

TEST_F(WatchedJob, SynchronousWrites) {
    write(4, WaitReason::syncing);
    expect_in(finding("io")["remedy"], "O_DSYNC");
}

TEST_F(WatchedJob, OfALinesCallsTheLongestIsNamed) {
    wait(1, WaitReason::writing, ThreadState::file, "main;dump;write@libc.so.6");
    wait(4, WaitReason::syncing, ThreadState::file, "main;dump;fsync@libc.so.6");
    expect_in(finding("io")["text"], "in dump, which calls fsync.");
}

TEST_F(WatchedJob, ManyOpens) {
    write(4, WaitReason::metadata);
    expect_in(finding("io")["remedy"], "Keep the files open");
}

TEST_F(WatchedJob, SmallWrites) {
    write(4);
    watch.traffic = {.written_bytes = 8'000'000, .writes = 100'000};
    expect_in(finding("io")["text"], "100,000 writes of 80 ");
}

TEST_F(WatchedJob, FormattedOutput) {
    compute(5, "main;dump;_gfortran_transfer_real_write@libgfortran.so.5;snprintf@libc.so.6");
    watch.traffic = {.written_bytes = 8'000'000, .writes = 1000};
    const Json found = finding("io");
    EXPECT_EQ(found["function"], "dump");
    expect_in(found["remedy"], "binary");
}

TEST_F(WatchedJob, FormattedOutputInAStrippedRuntime) {
    compute(2, "main;dump;0x28a0@libgfortran.so.5;0x3110@libgfortran.so.5;snprintf@libc.so.6");
    compute(1, "main;dump;0x28a0@libgfortran.so.5;0x4f00@libgfortran.so.5");
    compute(4, "main;multiply;0x9c40@libgfortran.so.5");
    watch.traffic = {.written_bytes = 8'000'000};
    EXPECT_EQ(finding("io")["lost_ns"], 3 * one_second);
}

TEST_F(WatchedJob, PrintingNumbersIntoABufferForAFile) {
    compute(8);
    compute(2, "main;dump;__sprintf_chk@libc.so.6;__printf_fp@libc.so.6");
    watch.traffic = {.written_bytes = 100'000'000, .writes = 10};
    const Json found = finding("io");
    EXPECT_EQ(found["lost_ns"], 2 * one_second);
    EXPECT_EQ(found["function"], "dump");
}

TEST_F(WatchedJob, TextThatReachesNoFileIsNoIo) {
    compute(8);
    compute(2, "main;make_key;snprintf@libc.so.6");
    watch.traffic = {.written_bytes = 100'000, .writes = 10};
    EXPECT_TRUE(finding("io").is_null());
}

TEST_F(WatchedJob, MpiIoThatWaitsForItsFile) {
    compute(6);
    call_mpi(4, "MPI_File_write_all");
    watch.mpi_file_wait_ns = 4 * one_second;
    const Json found = finding("io");
    EXPECT_EQ(found["text"],
              "4.00 s (40%) are lost in MPI-IO. The call that takes longest is MPI_File_write_all in dump.");
    EXPECT_EQ(found["function"], "dump");
}

TEST_F(WatchedJob, SmallPiecesOfACollectiveWriteAreForMpiToJoin) {
    call_mpi(4, "MPI_File_write_all");
    watch.mpi_file_wait_ns = 4 * one_second;
    watch.traffic = {.written_bytes = 8'000'000, .writes = 100'000};
    expect_in(finding("io")["remedy"], "romio_cb_write=enable");
}

TEST_F(WatchedJob, WaitingForOtherRanksInACollectiveWriteIsNoIo) {
    compute(6);
    call_mpi(4, "MPI_File_write_all");
    watch.traffic = {.written_bytes = 1'000'000, .writes = 10};
    EXPECT_TRUE(finding("io").is_null());
}

TEST_F(WatchedJob, OtherProgramsCostTheWaitingInTheJobsOwnCode) {
    compute(5);
    share_core(2000, 4000);
    EXPECT_EQ(finding("oversubscribed")["lost_ns"], 2 * one_second);
}

TEST_F(WatchedJob, TheSlightWaitingOfManyRanksDoesNotAddUp) {
    for (int number = 0; number < 32; ++number) {
        if (number != 0) next_rank();
        compute(5);
        share_core(50, 1000);
    }
    EXPECT_TRUE(finding("oversubscribed").is_null());
}

TEST_F(WatchedJob, WaitingForAWorkerIsNoLoss) {
    wait(8, WaitReason::lock, ThreadState::lock, "main;pthread_join@libc.so.6");
    EXPECT_TRUE(finding("blocked", 8).is_null());
}

TEST_F(WatchedJob, NorForOneThatSeldomHasACore) {
    wait(8, WaitReason::lock, ThreadState::lock, "main;pthread_join@libc.so.6");
    share_core(0, 7000);
    EXPECT_TRUE(finding("blocked", 1).is_null());
}

TEST_F(WatchedJob, NorIsSleepingWhileItWorks) {
    wait(8, WaitReason::sleep, ThreadState::sleep, "main;usleep@libc.so.6");
    watch.beside_threads_ns = 7 * one_second;
    EXPECT_TRUE(finding("blocked", 8).is_null());
}

TEST_F(WatchedJob, SleepingAfterItHasWorkedIs) {
    compute(4);
    wait(6, WaitReason::sleep, ThreadState::sleep, "main;usleep@libc.so.6");
    EXPECT_EQ(finding("blocked", 4)["lost_ns"], 6 * one_second);
}

TEST_F(WatchedJob, WaitingForAMutexIs) {
    wait(8, WaitReason::lock, ThreadState::lock, "main;update;pthread_mutex_lock@libc.so.6");
    const Json found = finding("blocked", 8);
    EXPECT_EQ(found["lost_ns"], 8 * one_second);
    EXPECT_EQ(found["function"], "update");
}

TEST_F(WatchedJob, WithoutMpiTimingACrowdedJobHasNoEfficiency) {
    compute(2);
    compute(3, "main;MPI_Barrier@libmpi.so.40");
    watch.time.core_wait = 5 * one_second;
    rank->wall_ns = 10 * one_second;
    add_tally(*rank, watch_tallies, watch);
    EXPECT_TRUE(sketch.report()["efficiency"].is_null());
}

TEST_F(WatchedJob, AMasterMaySleepWhileItsWorkersCompute) {
    wait(10, WaitReason::sleep, ThreadState::sleep, "main;usleep@libc.so.6");
    next_rank();
    compute(9);
    EXPECT_TRUE(finding("blocked").is_null());
}

}  // namespace
}  // namespace mpiprof
