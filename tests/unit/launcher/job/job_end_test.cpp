// The run directory, and what the ranks' records make of a job's result.
#include "launcher/job/job_end.hpp"

#include <csignal>

#include "launcher/job/run_directory.hpp"
#include "tests/unit/launcher/job/job_fixture.hpp"
#include "wrappers/message/ranges.hpp"
#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/rank_record.hpp"

namespace mpiprof {
namespace {

using RunDirectory = InScratchFolder;

TEST_F(RunDirectory, IsPrivateAndNeverReused) {
    EXPECT_EQ(claim_run_directory("deep/run", false), "deep/run");
    EXPECT_EQ(fs::status("deep/run").permissions(), fs::perms::owner_all);
    EXPECT_EQ(claim_run_directory("deep/run", true), "deep/run.2");
    EXPECT_EQ(claim_run_directory("deep/run", true), "deep/run.3");
    EXPECT_TRUE(mentions(refusal([] { claim_run_directory("deep", false); }), {"not an empty folder"}));
}

TEST_F(RunDirectory, RanksOfExecShareOneButNotThatOfALaunchedJob) {
    join_run_directory("run");
    write_run_record("run", {});
    EXPECT_EQ(refusal([] { join_run_directory("run"); }), "no error");
    write_run_record("run", {.id = "launched"});
    EXPECT_TRUE(mentions(refusal([] { join_run_directory("run"); }), {"already contains a run"}));
}

TEST_F(RunDirectory, IsReleasedOnlyWhileNoRankHasWritten) {
    for (const char* run : {"named", "default", "used"})
        write_run_record(claim_run_directory(run, false), {});
    fs::create_directories(rank_folder("used", 0));
    release_run_directory("named", true);
    release_run_directory("default", false);
    release_run_directory("used", false);
    EXPECT_TRUE(fs::is_empty("named"));
    EXPECT_FALSE(fs::exists("default"));
    EXPECT_TRUE(fs::exists(run_record_path("used")));
}

/// All ranks of the job have reached the run directory, so no launcher is started.
class JobEnd : public InScratchFolder {
protected:
    void add_rank(const RankEnd& end = {.exit_code = 0}) {
        const fs::path folder = rank_folder(run_, ranks_);
        fs::create_directories(folder);
        write_rank_start(folder, {.rank = ranks_++, .host = this_host(), .program = "a", .tool = "none"});
        write_rank_end(folder, end);
    }

    JobResult finish(const ChildEnd& end = {.exit_code = 0}) const {
        return finish_job({.line = launch_line(dialects::slurm, "a")}, run_, {.size = ranks_}, end);
    }

    fs::path run_ = claim_run_directory("run", false);
    RankNumber ranks_ = 0;
};

TEST_F(JobEnd, TheLaunchersStatusIsKeptAndRecorded) {
    add_rank();
    add_rank({.exit_code = 7});
    const JobResult result = finish({.exit_code = 7});
    EXPECT_EQ(result.status, 7);
    EXPECT_EQ(result.ranks, 2U);
    EXPECT_FALSE(result.stopped);
    EXPECT_EQ(read_run_record(run_).exit_status, 7);
    EXPECT_EQ(finish({.exit_code = 0, .interrupt = SIGINT}).status, 130) << "never 0 after an interrupt";
}

TEST_F(JobEnd, RanksThatMpiprofStoppedDecideTheStatusAndAreReportedOnce) {
    const RankEnd stopped{.exit_code = 125, .failure = Problem{"wrong library"}};
    add_rank();
    add_rank(stopped);
    add_rank(stopped);
    testing::internal::CaptureStderr();
    const JobResult result = finish({.exit_code = 1});
    EXPECT_EQ(testing::internal::GetCapturedStderr(),
              "mpiprof: ranks 1-2 (" + this_host() + "): wrong library\n");
    EXPECT_TRUE(result.stopped);
    EXPECT_EQ(result.status, exit_status::cannot_start);

    add_rank({.exit_code = 127, .failure = Problem{"no such program"}});
    EXPECT_EQ(finish({.exit_code = 1}).status, exit_status::not_found);
}

TEST_F(JobEnd, RanksThatEachSawAWorldOfOneGetAWarning) {
    add_rank();
    add_rank();
    write(rank_folder(run_, 0) / "mpi.1.txt", "world-size\t2\n");
    finish();
    EXPECT_TRUE(recorded_warnings(run_).empty());

    write(rank_folder(run_, 0) / "mpi.1.txt", "world-size\t1\n");
    finish();
    const std::vector<Problem> warnings = recorded_warnings(run_);
    ASSERT_EQ(warnings.size(), 1U);
    EXPECT_TRUE(
        mentions(warnings[0].what + warnings[0].remedy, {"this was 2 jobs of one rank", "srun --mpi="}));
}

TEST_F(JobEnd, EqualWarningsOfRanksAreGrouped) {
    add_rank({.exit_code = 0, .warnings = {{"slow disk"}}});
    add_rank({.exit_code = 0, .warnings = {{"other"}}});
    add_rank({.exit_code = 0, .warnings = {{"slow disk"}}});
    finish();
    EXPECT_EQ(recorded_warnings(run_), (std::vector<Problem>{{"ranks 0,2 (" + this_host() + "): slow disk"},
                                                             {"rank 1 (" + this_host() + "): other"}}));
}

}  // namespace
}  // namespace mpiprof
