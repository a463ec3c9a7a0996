// From a command line to a Job.
#include <dlfcn.h>
#include <link.h>

#include "tests/unit/launcher/job/job_fixture.hpp"

namespace mpiprof {
namespace {

using Programs = InScratchFolder;
using Planning = InScratchFolder;
using LoaderOptions = InScratchFolder;

Job job_of(std::string_view options, std::string_view line) {
    return plan_job({options_of(options), launch_line(dialects::slurm, line)});
}

Environment shell_with(std::initializer_list<std::pair<std::string, std::string>> variables) {
    Environment shell;
    for (const auto& [name, value] : variables) shell.set(name, value);
    return shell;
}

/// A copy of this system's libm.so.6.
void copy_library(const fs::path& to) {
    link_map* library = nullptr;
    ASSERT_EQ(dlinfo(dlopen("libm.so.6", RTLD_LAZY), RTLD_DI_LINKMAP, &library), 0);
    fs::create_directories(to.parent_path());
    fs::copy_file(library->l_name, to);
}

LoaderPlan loader_plan_of(std::string_view options) {
    return choose_loader_plan(options_of(options), {}, {}).plan;
}

TEST(JobLine, EverythingAfterTheProgramBelongsToIt) {
    const JobLine given = read_job_line("", job_groups(), words_of("--quiet -o run ./a --verbose -np 2"));
    EXPECT_FALSE(given.line.has_launcher());
    EXPECT_EQ(given.options.value("output"), "run");
    EXPECT_FALSE(given.options.has("verbose"));
    EXPECT_EQ(given.line.sections.front().command, words_of("./a --verbose -np 2"));
    EXPECT_EQ(read_job_line("", job_groups(), words_of("-- -odd")).line.sections.front().command,
              Words{"-odd"});
}

TEST(JobLine, AMissingOrUnsupportedLauncherGetsItsOwnAdvice) {
    const auto refusal_of = [](std::string_view text) {
        return refusal([text] { read_job_line("", job_groups(), words_of(text)); });
    };
    EXPECT_TRUE(mentions(refusal_of("/absent/mpirun -np 2 a"), {"127: ", "module load"}));
    EXPECT_TRUE(mentions(refusal_of("/absent/srun -n 2 a"), {"127: ", "Slurm cluster"}));
    EXPECT_TRUE(mentions(refusal_of("/usr/bin/jsrun -n 2 a"), {"2: ", "jsrun ... mpiprof exec"}));
    EXPECT_TRUE(mentions(refusal_of("--quiet"), {"2: no program"}));
}

TEST(JobLine, MpiprofAsOneOfSeveralRanksIsRefusedButNotInABatchScript) {
    const auto refusal_in = [](const Environment& shell) {
        return refusal([&] { refuse_forgotten_exec(identify_rank(shell, {}, {}), words_of("./a x")); });
    };
    EXPECT_TRUE(mentions(refusal_in(shell_with({{"PMI_RANK", "1"}, {"PMI_SIZE", "3"}})),
                         {"2: ", "mpirun -np 3 mpiprof exec [OPTIONS] -o DIR ./a x"}));
    EXPECT_EQ(refusal_in(shell_with({{"PMI_RANK", "0"}, {"PMI_SIZE", "1"}})), "no error");

    Environment slurm = shell_with({{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "4"}});
    EXPECT_EQ(refusal_in(slurm), "no error");
    slurm.set("SLURM_STEP_NUM_TASKS", "4");
    EXPECT_TRUE(mentions(refusal_in(slurm), {"srun -n 4 ./a x"}));
    slurm.set("SLURM_PTY_PORT", "1");
    EXPECT_EQ(refusal_in(slurm), "no error") << "the shell of srun --pty";
}

TEST_F(Programs, ALauncherBehindAPrefixIsMovedBehindMpiprof) {
    write_program("mpirun");
    const Words line = words_of("--quiet timeout 30 ./mpirun -np 2 a");
    EXPECT_TRUE(mentions(refusal([&] { read_job_line("libs", job_groups(), line); }),
                         {"timeout 30 mpiprof libs --quiet ./mpirun -np 2 a"}));
}

TEST_F(Programs, AreFoundWhereTheLauncherWouldFindThem) {
    write_program("sub/solver");
    write_program("tools/helper");
    LaunchLine line = launch_line(dialects::open_mpi_4, "--wdir sub solver : --path tools helper : absent");
    EXPECT_EQ(locate_program(line, line.sections[0]), here() / "sub/solver");
    EXPECT_EQ(line.sections[0].command.front(), "./solver") << "mpiprof-rank searches only PATH";
    EXPECT_EQ(locate_program(line, line.sections[1]), here() / "tools/helper");
    EXPECT_EQ(line.sections[1].command.front(), here() / "tools/helper");
    EXPECT_EQ(locate_program(line, line.sections[2]), std::nullopt);
}

TEST_F(Programs, EachKindOfMissingProgramHasItsStatusAndRemedy) {
    write_program("solver");
    write("folder/data");
    const auto refusal_of = [](const std::string& program) {
        return refusal([&] { plan_job(read_program_line(job_groups(), Words{program})); });
    };
    EXPECT_TRUE(mentions(refusal_of("solver"), {"127: ", "write ./solver"}));
    EXPECT_TRUE(mentions(refusal_of("A=1"), {"127: ", "--env A=1"}));
    EXPECT_TRUE(mentions(refusal_of("./folder"), {"126: ", "mpiprof report ./folder"}));
    EXPECT_TRUE(mentions(refusal_of("folder/data"), {"126: ", "chmod +x folder/data"}));
    EXPECT_EQ(refusal_of("./solver"), "no error");
}

TEST_F(Planning, OptionsAndTheLineBecomeThePlan) {
    const Job job =
        job_of("--tool=perf --ranks=0,2-3 --stack-size=64K --repeat=3 --no-mpi-timing", "-n 4 /on/nodes");
    EXPECT_EQ(job.plan.rank_variables, Words{"SLURM_PROCID"});
    EXPECT_EQ(job.plan.ranks.text(), "0,2-3");
    EXPECT_EQ(job.plan.tool.stack_size, 65528U) << "the kernel's limit";
    EXPECT_FALSE(job.plan.tool.mpi_timing);
    EXPECT_EQ(job.repetitions, 3U);
    EXPECT_TRUE(job.programs.empty()) << "only the nodes need to have the program";
    EXPECT_NE(job.plan.run_id, job_of("", "a").plan.run_id);
}

TEST_F(Planning, WrongOptionsAreUsageErrors) {
    for (const char* options : {"--ranks=4", "--quiet --verbose", "--tool=perf --stack-size=65K",
                                "--repeat=0", "--remote-prefix=relative", "--env =1"}) {
        EXPECT_TRUE(refusal([&] { job_of(options, "-n 4 a"); }).starts_with("2: ")) << options;
    }
    EXPECT_EQ(refusal([] { job_of("--ranks=4", "a"); }), "no error") << "the line does not give the size";
}

TEST_F(Planning, OnlyALargeJobIsToldItsDataRate) {
    const auto rate_notes = [](std::string_view options, std::string_view line) {
        std::string text;
        for (const Problem& note : job_of(options, line).notes) {
            if (note.what.starts_with("profiling ")) text += note.what;
        }
        return text;
    };
    EXPECT_EQ(rate_notes("--tool=perf", "-n 256 a"), "");
    EXPECT_EQ(rate_notes("--tool=none", "-n 257 a"), "");
    EXPECT_TRUE(mentions(rate_notes("--tool=perf --ranks=0-9", "-n 257 a"), {"profiling 10 ranks"}));
}

TEST_F(LoaderOptions, EntriesAreMadeAbsoluteOnceAndNoted) {
    fs::create_directories("real/deep");
    fs::create_directory_symlink("real/deep", "link");
    const Environment shell = shell_with({{"HOME", "/home/me"},
                                          {"LD_LIBRARY_PATH", "~/lib:/home/me/lib:$ORIGIN/x:link/../lib/"},
                                          {"LD_PRELOAD", "libbare.so"}});
    const LoaderChoice choice =
        choose_loader_plan(options_of(""), {{"LD_PRELOAD", "x.so"}, {"A", "1"}}, shell);
    EXPECT_EQ(choice.plan.library_path.entries, (Words{"/home/me/lib", "$ORIGIN/x", here() / "real/lib"}));
    EXPECT_EQ(choice.plan.preload, (CarriedList{{"libbare.so"}, {"x.so"}}));
    EXPECT_EQ(choice.notes.size(), 2U);
    EXPECT_TRUE(choose_loader_plan(options_of("--no-forward"), {}, shell).notes.empty());
}

TEST_F(LoaderOptions, EnvTakesAValueFromTheShell) {
    EXPECT_EQ(
        choose_loader_plan(options_of("--env A --env B=x=y"), {}, shell_with({{"A", "1"}})).plan.variables,
        words_of("A=1 B=x=y"));
    EXPECT_TRUE(mentions(refusal([] { loader_plan_of("--env A"); }), {"2: ", "--env A=VALUE"}));
}

TEST_F(LoaderOptions, EnvValuesAreHiddenFromPs) {
    Words words = words_of("--env A=secret --env=B=x=y --env C D=shown");
    std::vector<char*> arguments;
    for (std::string& word : words) arguments.push_back(word.data());
    hide_env_values(arguments);
    EXPECT_EQ(words, words_of("--env A=****** --env=B=*** --env C D=shown"));
}

TEST_F(LoaderOptions, AFileWinsOverAFolderAndAnEarlierFolderOverALaterOne) {
    for (const char* path : {"own/renamed.so", "first/libm-old.so", "first/libm.so.6", "second/libm.so.6"})
        copy_library(path);
    write("first/libscript.so", "INPUT(libm.so.6)");

    const std::vector<ForcedLibrary> by_file = loader_plan_of("--lib-dir first --lib own/renamed.so").forced;
    ASSERT_EQ(by_file.size(), 1U);
    EXPECT_EQ(by_file[0].soname, "libm.so.6");
    EXPECT_EQ(by_file[0].path, here() / "own/renamed.so");

    const std::vector<ForcedLibrary> by_folder = loader_plan_of("--lib-dir first --lib-dir second").forced;
    ASSERT_EQ(by_folder.size(), 1U);
    EXPECT_EQ(by_folder[0].path, here() / "first/libm.so.6");
}

TEST_F(LoaderOptions, WhatCannotBeForcedIsRefused) {
    copy_library("a/libm.so.6");
    copy_library("b/libm.so.6");
    write("text/libscript.so", "INPUT(libm.so.6)");
    const auto refusal_of = [](std::string_view options) {
        return refusal([options] { loader_plan_of(options); });
    };
    EXPECT_TRUE(mentions(refusal_of("--lib a/libm.so.6 --lib b/libm.so.6"), {"2: ", "same soname"}));
    EXPECT_EQ(refusal_of("--lib a/libm.so.6 --lib b/../a/libm.so.6"), "no error");
    EXPECT_TRUE(mentions(refusal_of("--lib a"), {"125: ", "use --lib-dir"}));
    EXPECT_TRUE(mentions(refusal_of("--lib-dir a/libm.so.6"), {"125: ", "use --lib "}));
    EXPECT_TRUE(mentions(refusal_of("--lib-dir text"), {"125: ", "no shared library", "libscript.so"}));
}

}  // namespace
}  // namespace mpiprof
