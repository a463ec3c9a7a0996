#include "launcher/dialects/launch_line.hpp"

#include <gtest/gtest.h>

#include "launcher/dialects/mpi_library.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/plan.hpp"
#include "wrappers/rundir/rank_identity.hpp"

namespace mpiprof {
namespace {

using namespace dialects;
using Words = std::vector<std::string>;

LaunchLine line_of(const Dialect& dialect, std::string_view text) {
    static const std::vector<OptionGroup> groups{{"", {{"tool", "NAME"}, {"output", "DIR", "", 'o'}}}};
    const std::vector<std::string_view> pieces = split(text, ' ');
    return split_line(dialect, "L", Words{pieces.begin(), pieces.end()},
                      {.groups = groups, .before = {"mpiprof"}});
}

std::string wrapped(const Dialect& dialect, std::string_view text) {
    return join(wrapped_words(line_of(dialect, text), Words{"W"}), " ");
}

Problem refusal(const Dialect& dialect, std::string_view text) {
    try {
        line_of(dialect, text);
    } catch (const Error& error) {
        EXPECT_EQ(error.status(), exit_status::usage);
        return error.problem();
    }
    ADD_FAILURE() << "accepted: " << text;
    return {};
}

std::string variables_of(const Dialect& dialect, std::string_view text) {
    std::string all;
    for (const LineVariable& variable : line_variables(line_of(dialect, text))) {
        all += variable.name + (variable.value ? '=' + *variable.value : "") + ' ';
    }
    return all;
}

TEST(SplitLine, FindsTheProgramBehindEachDialectsOptions) {
    EXPECT_EQ(wrapped(open_mpi_4, "-np 2 --mca btl self -q a -np 3"), "L -np 2 --mca btl self -q W a -np 3");
    EXPECT_EQ(wrapped(open_mpi_5, "--map-by=node --output tag a"), "L --map-by=node --output tag W a");
    EXPECT_EQ(wrapped(hydra, "-genv A 1 -genv B=2 -l -n 2 a"), "L -genv A 1 -genv B=2 -l -n 2 W a");
    EXPECT_EQ(wrapped(slurm, "-lOn 4 -N2 -K1 --exclusive --site=x -o f a"),
              "L -lOn 4 -N2 -K1 --exclusive --site=x -o f W a");
}

TEST(SplitLine, KnowsTheOptionsOfTheOtherLaunchers) {
    const std::vector<std::pair<const Dialect*, std::string>> lines{
        {&intel_hydra, "-print-rank-map -gtool vtune:0 -cpu-bind none -s all -trace -check_mpi libVTmc.so"},
        {&intel_hydra, "-n 2 -trace"},
        {&hydra, "-rankmap (vector,(0,1,1)) -memory-alloc-kinds system -report-bindings"},
        {&slurm, "--tasks-per-node 2 --tres-per-task cpu=2 --whole --oom-kill-step"},
        {&pals, "--ppn 4 --depth 8 --cpu-bind depth --env A=1 --env B 2 -d 8 --no-transfer"},
        {&open_mpi_5, "--gpu-support false --rtos donotlaunch --fwd-environment"}};
    for (const auto& [dialect, options] : lines) {
        EXPECT_EQ(wrapped(*dialect, options + " a x"), "L " + options + " W a x");
    }
}

TEST(SplitLine, MpirunRshHasHostsAndVariablesBeforeTheProgram) {
    EXPECT_EQ(wrapped(mpirun_rsh, "-np 2 n1 n2 A=1 a x"), "L -np 2 n1 n2 A=1 MPIPROF=1 W a x");
    EXPECT_EQ(wrapped(mpirun_rsh, "-np 2 n1 n2 -- a"), "L -np 2 n1 n2 MPIPROF=1 W a");
    EXPECT_EQ(wrapped(mpirun_rsh, "-np 2 -hostfile f a x y"), "L -np 2 -hostfile f MPIPROF=1 W a x y");
    EXPECT_EQ(wrapped(mpirun_rsh, "-np 2 a x"), "L -np 2 MPIPROF=1 W a x") << "the batch system names hosts";
    EXPECT_EQ(variables_of(mpirun_rsh, "-np 1 n1 A=1 a B=2"), "A=1 ");
}

TEST(SplitLine, WrapsEachSectionAndDropsTheDashesThatHydraRejects) {
    const char* const text = "-n 1 -- a x : -n 3 b -- y";
    EXPECT_EQ(wrapped(hydra, text), "L -n 1 W a x : -n 3 W b -- y");
    EXPECT_EQ(stated_size(line_of(hydra, text)), 4U);
    EXPECT_EQ(stated_size(line_of(hydra, "-n 1 a : b")), std::nullopt);
}

TEST(SplitLine, AsksForDashesBehindAnUnknownOption) {
    EXPECT_EQ(refusal(open_mpi_4, "--new 3 a").remedy,
              "if the option is right, put -- in front of the program");
    EXPECT_EQ(wrapped(open_mpi_4, "--new 3 -np 2 -- a"), "L --new 3 -np 2 W a");
    EXPECT_EQ(join(plain_words(line_of(open_mpi_4, "--new 3 -- a")), " "), "L --new 3 -- a");
}

TEST(SplitLine, ShowsTheLineWithAMisplacedOptionMoved) {
    EXPECT_EQ(refusal(open_mpi_4, "-np 2 --tool perf a x").remedy,
              "put it first: mpiprof --tool perf L -np 2 a x");
    EXPECT_EQ(refusal(slurm, "-n2 --tool=perf a").remedy, "put it first: mpiprof --tool=perf L -n2 a");
}

TEST(SplitLine, RefusesIncompleteLinesAndHiddenPrograms) {
    EXPECT_EQ(refusal(open_mpi_4, "--mca btl").what, "--mca needs 2 values");
    EXPECT_EQ(refusal(open_mpi_4, "-np 2").what, "the command names no program");
    EXPECT_EQ(refusal(open_mpi_4, "-np 2 a :").what, "no program follows the ':'");
    EXPECT_NE(refusal(slurm, "--multi-prog file").remedy.find("mpiprof exec"), std::string::npos);
}

TEST(LaunchLine, TellsWhichVariablesItSets) {
    EXPECT_EQ(variables_of(open_mpi_4, "-x A -x B=1 a : --mca mca_base_env_list C=2;D b"), "A B=1 C=2 D ");
    EXPECT_EQ(variables_of(hydra, "-genv A 1 -env B=2 -genvlist C,D a"), "A=1 B=2 C D ");
    EXPECT_EQ(variables_of(slurm, "--export=ALL,A=1,B a"), "A=1 B ");
}

TEST(LaunchLine, TheAgentKeepsThePlacementButNotTheRedirection) {
    const auto agent = [](const Dialect& dialect, std::string_view text) {
        return join(agent_words(line_of(dialect, text), Words{"E"}), " ");
    };
    EXPECT_EQ(agent(open_mpi_4, "--output-filename f -H h a x : -np 2 b"), "L -H h E : -np 2 E");
    EXPECT_EQ(agent(slurm, "-e f -n4 a"), "L --immediate=60 -n4 E");
}

TEST(LaunchLine, EscapedArgumentsComeBack) {
    for (const std::string word : {"--mca", "-am", "", "-v", "mpiprof-literal/x"}) {
        EXPECT_EQ(unescape_argument(escape_argument(word)), word);
    }
    EXPECT_FALSE(escape_argument("--prtemca").starts_with('-'));
}

TEST(Dialect, ComesFromTheNameAndTheVersion) {
    EXPECT_TRUE(is_launcher_name("/opt/bin/mpiexec.mpich"));
    EXPECT_FALSE(is_launcher_name("srunner"));
    EXPECT_EQ(&dialect_of_version("mpiexec (OpenRTE) 4.1.4"), &open_mpi_4);
    EXPECT_EQ(&dialect_of_version("mpirun (Open MPI) 5.0.11"), &open_mpi_5);
    EXPECT_EQ(&dialect_of_version("HYDRA build details:"), &hydra);
    EXPECT_EQ(&dialect_of_version("mpiexec version 1.8.0 revision 1f2e"), &pals);
    EXPECT_EQ(&dialect_of_version("Intel(R) MPI Library for Linux* OS, Version 2021.17"), &intel_hydra);
    EXPECT_EQ(&dialect_of_version("Version 0.84"), &standard_mpiexec);
    EXPECT_EQ(dialect_of_name("/opt/mvapich2/bin/mpirun_rsh"), &mpirun_rsh);
}

TEST(Dialect, TheRanksKnowEveryRankVariableOfTheTable) {
    for (const Dialect* dialect : all_dialects()) {
        for (const std::string& variable : dialect->rank_variables.all()) {
            Environment environment;
            environment.set(variable, "7");
            EXPECT_EQ(identify_rank(environment, {}, {}).rank, 7U) << variable << " of " << dialect->title;
        }
    }
}

TEST(Dialect, EveryOptionWithAMeaningHasAKnownNumberOfValues) {
    for (const Dialect* dialect : all_dialects()) {
        for (const Names names : {dialect->rank_counts, dialect->directories, dialect->search_paths}) {
            for (const std::string& name : names.all())
                EXPECT_EQ(dialect->count_values(name), 1U) << name << " of " << dialect->title;
        }
        for (const Names names :
             {dialect->hosts, dialect->only_for_job, dialect->program_files, dialect->program_copies}) {
            for (const std::string& name : names.all())
                EXPECT_TRUE(dialect->count_values(name)) << name << " of " << dialect->title;
        }
    }
}

TEST(LaunchLine, OtherHostsComeFromOptionsBatchJobsAndTheLaunchersOwnVariables) {
    const auto with = [](const char* name) {
        Environment environment;
        environment.set(name, "x");
        return environment;
    };
    EXPECT_FALSE(may_use_other_hosts(line_of(hydra, "-n 2 a"), {}));
    EXPECT_TRUE(may_use_other_hosts(line_of(hydra, "-hosts h a"), {}));
    EXPECT_TRUE(may_use_other_hosts(line_of(hydra, "-n 2 a"), with("PBS_NODEFILE")));
    EXPECT_TRUE(may_use_other_hosts(line_of(hydra, "-n 2 a"), with("HYDRA_HOST_FILE")));
    EXPECT_FALSE(may_use_other_hosts(line_of(open_mpi_4, "-n 2 a"), with("HYDRA_HOST_FILE")));
}

TEST(MpiLibrary, MpichSpeaksPmixThroughALibrary) {
    const MpiLibrary intel{MpiLibrary::Family::mpich, "/lib/libmpi.so.12"};
    EXPECT_FALSE(can_connect(intel, Words{"/lib/libc.so.6"}, Words{"pmix"}));
    EXPECT_TRUE(can_connect(intel, Words{"/lib/libpmix.so.2"}, Words{"pmix"}));
    EXPECT_FALSE(can_connect(intel, Words{"/lib/libpmix.so.2"}, Words{}));
}

TEST(MpiLibrary, OpenMpiVersionsAreToldByTheFileName) {
    const MpiLibrary four{MpiLibrary::Family::open_mpi, "/lib/libmpi.so.40.30.4"};
    EXPECT_TRUE(differs_in_version(four, open_mpi_5));
    EXPECT_FALSE(differs_in_version(four, open_mpi_4));
    EXPECT_FALSE(differs_in_version(four, slurm));
}

}  // namespace
}  // namespace mpiprof
