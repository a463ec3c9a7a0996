#include <gtest/gtest.h>

#include "tests/unit/scratch_folder.hpp"
#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/rank_record.hpp"
#include "wrappers/rundir/run_record.hpp"

namespace mpiprof {
namespace {

TEST(Layout, RanksAreListedByNumberAndStraysIgnored) {
    const ScratchFolder run;
    for (const char* folder : {"1/1000", "0/10", "0/9", "0/1001", "0/notes"}) {
        run.write(std::string{"ranks/"} + folder + "/start.txt", "");
    }
    EXPECT_EQ(list_ranks(run.path()), (std::vector<RankNumber>{9, 10, 1000}));
}

TEST(RunRecord, NewerFormatsAndOtherFoldersAreRefused) {
    const ScratchFolder run;
    EXPECT_THROW(read_run_record(run.path()), Error);
    write_run_record(run.path(), {.command = {"a\tb", ""}, .exit_status = 0});
    EXPECT_EQ(read_run_record(run.path()).command, (std::vector<std::string>{"a\tb", ""}));
    EXPECT_EQ(read_run_record(run.path()).exit_status, 0);
    run.write("run.txt", "mpiprof-run\t" + std::to_string(run_format_version + 1) + "\n");
    EXPECT_THROW(read_run_record(run.path()), Error);
}

TEST(RankRecord, AnEndKeepsItsProblems) {
    const ScratchFolder rank;
    EXPECT_FALSE(read_rank_end(rank.path()));
    const Problem problem{"what", "two\nlines", ""};
    write_rank_end(rank.path(), {.signal = 11, .profile_complete = false, .warnings = {problem, problem}});
    const RankEnd end = read_rank_end(rank.path()).value_or(RankEnd{});
    EXPECT_EQ(end.signal, 11);
    EXPECT_FALSE(end.exit_code || end.profile_complete || end.failure);
    EXPECT_EQ(end.warnings, (std::vector{problem, problem}));
}

}  // namespace
}  // namespace mpiprof
