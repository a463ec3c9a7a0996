// Folded stacks, and callgrind's format as others than today's valgrind write it.
#include <gtest/gtest.h>

#include "resolver/bytes/lines.hpp"
#include "resolver/import/callgrind/callgrind_parser.hpp"
#include "resolver/import/profile_file.hpp"
#include "resolver/import/run/mpi_kinds.hpp"
#include "resolver/import/run/script_lines.hpp"
#include "tests/unit/resolver/import/made_files.hpp"

namespace mpiprof {
namespace {

TEST(FoldedReader, TakesFilesLinesAndThreadsFromPySpy) {
    const Profile profile = import_bytes(
        "process 7:\"python -c a;b\";thread (8): worker;<module> (/my (old) a.py:3);f (b.py:7) 5\n"
        "process 7:\"python\";thread (7): MainThread 2\n");
    EXPECT_EQ(stack_costs(profile),
              (StackCosts{{"b.py f:7 < /my (old) a.py <module>:3", 5}, {"[unknown] [outside Python]:0", 2}}));
    EXPECT_EQ(profile.costs.get({0}).back().name, "worker");
    EXPECT_EQ(profile.job.tool, "py-spy");
}

TEST(FoldedReader, ReadsTheFlameGraphToolsWithAnyLineEnd) {
    const StackCosts expected{{"[unknown] read:0 < [unknown] f(int) (clone):0 < [unknown] main:0", 7}};
    for (const std::string end : {"\n", "\r\n", "\r", " \n\n"}) {
        const std::string line = "main;f(int) (clone);read_[k] ";
        std::string text = "\xef\xbb\xbf# a comment";
        text.append(end).append(line).append("3").append(end).append(line).append("4.0");
        EXPECT_EQ(stack_costs(import_bytes(text)), expected);
    }
}

TEST(FoldedReader, RefusesLogsAndComparisons) {
    EXPECT_EQ(format_of(bytes_of("step 1\nstep 2\n")), nullptr);
    EXPECT_EQ(format_of(bytes_of("a;b 1\nthe end\n")), nullptr);
    EXPECT_THROW(import_bytes("a;b 1 2\na;c 3 4\n"), Error);
}

TEST(FoldedReader, SaysHowToScaleCountsThatAreFractions) {
    try {
        import_bytes("a;b 2\na;c 1.5\n");
        FAIL() << "half a sample was read";
    } catch (const Error& error) {
        EXPECT_NE(error.problem().remedy.find("awk"), std::string::npos) << error.what();
    }
}

TEST(FoldedReader, KeepsWhatCameBeforeACut) {
    const Profile profile = import_bytes("a;b 3\na;c");
    EXPECT_EQ(profile.ranks[RankId{0}].data, RankData::partial);
    EXPECT_EQ(stack_costs(profile), (StackCosts{{"[unknown] b:0 < [unknown] a:0", 3}}));
}

TEST(FoldedReader, GivesTheCallsOfALineTheirMeasuredTime) {
    Recording recording;
    const auto add_call = [&](const char* name, std::uint32_t line, std::int64_t wall_ns) {
        Interner& tables = recording.tables;
        const auto number = static_cast<std::uint32_t>(tallies_of(recording.rank, mpi_tallies).size());
        add_tally(recording.rank, mpi_tallies, {name, {}, 1, wall_ns});
        const ModuleId module = script_module("a.py", std::nullopt, tables);
        add_tally(recording.rank, script_caller_tallies,
                  {number, tables.location({module, {}, tables.label("f", "a.py", line)}), wall_ns});
    };
    add_call("MPI_Send", 1, 1000);
    add_call("MPI_Recv", 1, 3000);
    add_call("MPI_Barrier", 2, 9000);
    folded_format.read({.bytes = bytes_of("# 1000000 samples a second\n"
                                          "process 7:\"\";thread (7);f (a.py:1) 10\n"
                                          "process 7:\"\";thread (7);f (a.py:2) 2\n"
                                          "process 7:\"\";thread (8);f (a.py:2) 5\n")},
                       recording);
    Profile profile;
    profile.costs.put({0}, std::move(recording.costs).take());
    std::move(recording.tables).move_into(profile);
    EXPECT_EQ(stack_costs(profile), (StackCosts{{"[MPI] MPI_Send:0 < a.py f:1", 1000},
                                                {"[MPI] MPI_Recv:0 < a.py f:1", 3000},
                                                {"a.py f:1", 6000},
                                                {"[MPI] MPI_Barrier:0 < a.py f:2", 2000},
                                                {"a.py f:2", 5000}}));
}

TEST(CallgrindNames, LoseOnlyValgrindsOwnSuffixes) {
    for (const std::string name : {"f", "operator<(A, B)", "<method 'sort' of 'list' objects>", "get<'a'>",
                                   "<&'static str as Show>::show", "f()::'lambda'(int)", "next'"}) {
        EXPECT_EQ(without_call_context(name), name);
        if (name.ends_with('\'')) continue;
        for (const char* const suffix : {"'2", "'main", "'2'g'main", "'(below main)", "'<A as B>::c"})
            EXPECT_EQ(without_call_context(name + suffix), name);
    }
}

TEST(CallgrindNames, OfAScriptAreWholeAndApartByFile) {
    EXPECT_EQ(stack_costs(import_bytes("events: ns\nfl=a.py\nfn=it's\n1 6\nfl=b.py\nfn=it's\n1 4\n")),
              (StackCosts{{"a.py it's:1", 6}, {"b.py it's:1", 4}}));
}

TEST(CallgrindNames, MayComeLateOrNever) {
    const Profile profile = import_bytes(
        "events: Ir\nob=(1)\nfn=(1)\n1 1\nob=(2)\nfl=(1)\nfn=(2)\n1 2\nfn=(3)\n1 4\nob=(1) /a\nfn=(1) f\n1 8\n");
    EXPECT_EQ(profile.ranks[RankId{0}].data, RankData::complete);
    EXPECT_EQ(stack_costs(profile),
              (StackCosts{{"/a f:1", 9}, {"[unknown] (2):1", 2}, {"[unknown] (3):1", 4}}));
}

TEST(LineWatch, FindsALineOneByteBeyondTheLimit) {
    std::string text = "short\n" + std::string(max_line_size, 'a');
    LineWatch watch;
    EXPECT_EQ(watch.find_overlong(text), std::nullopt);
    EXPECT_EQ(LineWatch{}.find_overlong(text + "\nshort"), std::nullopt);
    text += 'a';
    EXPECT_EQ(watch.find_overlong(text), 6U);
}

}  // namespace
}  // namespace mpiprof
