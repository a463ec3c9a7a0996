#include <gtest/gtest.h>

#include <algorithm>

#include "resolver/analysis/libraries/library_warnings.hpp"
#include "resolver/analysis/libraries/listing.hpp"
#include "resolver/analysis/libraries/verdicts.hpp"
#include "tests/unit/scratch_folder.hpp"
#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/record.hpp"
#include "wrappers/rundir/run_record.hpp"

namespace mpiprof {
namespace {

Ranks rank_range(RankNumber first, RankNumber end) {
    Ranks ranks;
    for (RankNumber rank = first; rank < end; ++rank) ranks.push_back(rank);
    return ranks;
}

LoadedLibraries job_loads(RankNumber size, RankNumber ranks_on_a_host) {
    LoadedLibraries loads;
    for (const RankNumber rank : rank_range(0, size))
        loads.hosts[rank] = "node" + std::to_string(rank / ranks_on_a_host);
    return loads;
}

LoadedObject loaded(const std::string& name, const std::string& folder, std::string build_id, Ranks ranks,
                    SearchRule rule = SearchRule::cache) {
    const std::string path = folder + '/' + name;
    return {.name = name,
            .module = {.path = path, .build_id = std::move(build_id)},
            .found_by = {rule},
            .ranks = std::move(ranks),
            .opened_as = path};
}

TEST(Verdicts, HostsWithAnotherSystemGiveOneWarningAndTheUsersLibraryComesFirst) {
    LoadedLibraries loads = job_loads(4096, 64);
    const Ranks most = rank_range(0, 4032);
    const Ranks few = rank_range(4032, 4096);
    for (int i = 0; i < 80; ++i) {
        const std::string name = "lib" + std::to_string(i) + ".so";
        loads.objects.push_back(loaded(name, "/usr/lib", "aa", most));
        loads.objects.push_back(loaded(name, "/usr/lib", "bb", few));
    }
    loads.objects.push_back(loaded("libz.so", "/home/me", "cc", most, SearchRule::ld_library_path));
    loads.objects.push_back(loaded("libz.so", "/usr/lib", "dd", few));
    loads.settings[{.missing_folders = {"/home/me"}}] = few;

    const std::vector<Problem> warnings = condense_verdicts(judge_libraries(loads));
    ASSERT_EQ(warnings.size(), 2U);
    EXPECT_EQ(warnings[0].what,
              "different builds of libz.so: ranks 4032-4095 (node63) loaded /usr/lib/libz.so, "
              "ranks 0-4031 (node[0-62]) loaded /home/me/libz.so");
    EXPECT_EQ(warnings[0].cause, "/home/me does not exist on node63");
    EXPECT_TRUE(warnings[1].cause.ends_with(" and 76 more")) << warnings[1].cause;
}

TEST(Verdicts, AToolThatOneRanksScriptRunsIsNoDisagreement) {
    LoadedLibraries loads = job_loads(2, 2);
    loads.objects = {loaded("libz.so", "/opt", "aa", {0, 1}), loaded("libz.so", "/usr/lib", "bb", {0})};
    EXPECT_TRUE(judge_libraries(loads).empty());
}

TEST(Verdicts, OneBuildAtTwoPathsIsNoDisagreementUnlessOneIsStripped) {
    LoadedLibraries loads = job_loads(2, 1);
    loads.objects = {loaded("libz.so", "/opt", "aa", {0}), loaded("libz.so", "/usr/lib", "aa", {1})};
    for (LoadedObject& object : loads.objects) object.module.stamp = FileStamp{.size = 9000};
    EXPECT_TRUE(judge_libraries(loads).empty());
    loads.objects[1].module.stamp = FileStamp{.size = 2000};
    EXPECT_EQ(judge_libraries(loads).size(), 1U);
}

TEST(Listing, OfALargeJobFitsOneScreenAndKeepsWhatDiffers) {
    const auto text_for = [](RankNumber size, bool all) {
        LoadedLibraries loads = job_loads(size, 64);
        for (int i = 0; i < 200; ++i) {
            const std::string name = "lib" + std::to_string(i) + ".so";
            const std::string folder = i < 120 ? "/usr/lib" : "/spack/" + name;
            loads.objects.push_back(loaded(name, folder, "aa", rank_range(0, size)));
        }
        loads.objects.push_back(loaded("libz.so", "/home/me", "cc", rank_range(1, size)));
        loads.objects.push_back(loaded("libz.so", "/usr/lib", "dd", {0}));
        Report report = library_report(list_libraries(loads, {.all = all}, FileFinder{{}}));
        return text_report(report, {});
    };
    const std::string text = text_for(4096, false);
    EXPECT_LE(std::ranges::count(text, '\n'), 40) << text;
    for (const char* const part :
         {"  /home/me/libz.so\n", "  /usr/lib/libz.so\n", " lib77.so", "70 more rows", "--all"})
        EXPECT_NE(text.find(part), std::string::npos) << part << " in\n" << text;
    EXPECT_GT(std::ranges::count(text_for(4096, true), '\n'), 202);
    EXPECT_GT(std::ranges::count(text_for(256, false), '\n'), 202);
}

TEST(SearchRule, AFolderReachesItsVariantsForNewerProcessors) {
    EXPECT_TRUE(search_reaches("/a:/opt//lib/", "/opt/lib/glibc-hwcaps/x86-64-v3/libz.so"));
    EXPECT_FALSE(search_reaches("/opt", "/opt/lib/libz.so"));
    EXPECT_FALSE(search_reaches("", "./libz.so"));
}

TEST(LibraryWarnings, FitOneScreenWhereEveryRankHasItsOwnTrouble) {
    const ScratchFolder scratch;
    write_run_record(scratch.path(), {});
    constexpr RankNumber size = 12;
    for (const RankNumber rank : rank_range(0, size)) {
        Record record;
        record.add("image", {"/a.out", "auditor"});
        for (const RankNumber library : rank_range(0, size)) {
            const std::string name = "lib" + std::to_string(library) + ".so";
            record.add("load",
                       {'/' + name, name, library == rank ? "aa" : "bb", "0", "1", "1", "0", '/' + name});
        }
        std::filesystem::create_directories(rank_folder(scratch.path(), rank));
        write_record(rank_folder(scratch.path(), rank) / "process.7.txt", record);
    }
    const std::vector<Problem> warnings = library_warnings(scratch.path(), read_libraries(scratch.path()));
    ASSERT_EQ(warnings.size(), 4U);
    EXPECT_EQ(warnings.back().what, "9 more warnings about libraries");
}

}  // namespace
}  // namespace mpiprof
