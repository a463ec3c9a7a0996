#include <gtest/gtest.h>

#include "resolver/import/recorded_loads.hpp"
#include "tests/unit/resolver/import/made_files.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/rank_record.hpp"
#include "wrappers/rundir/run_record.hpp"

namespace mpiprof {
namespace {

using Numbered = std::map<RankNumber, std::string>;

Numbered numbered_in(const ScratchFolder& folder) {
    Numbered numbered;
    for (RankFiles rank : find_inputs({folder.path()}).ranks) {
        for (std::string& path : rank.paths) path.erase(0, folder.path().native().size() + 1);
        numbered[rank.number] = join(rank.paths, " ");
    }
    return numbered;
}

Numbered numbered(const std::vector<std::string>& names) {
    const ScratchFolder folder;
    for (const std::string& name : names) folder.write(name, PerfPipe{}.bytes);
    folder.write("job.log", "no profile\n");
    return numbered_in(folder);
}

TEST(RankNumbers, ComeFromNamesWhereThatIsClear) {
    EXPECT_EQ(numbered({"perf.2.data", "perf.10.data", "perf.2.data.old"}),
              (Numbered{{2, "perf.2.data"}, {10, "perf.10.data"}}));
    EXPECT_EQ(numbered({"p.rank-700"}), (Numbered{{700, "p.rank-700"}}));
    EXPECT_EQ(numbered({"p.rank-3", "p.rank-3_77"}), (Numbered{{3, "p.rank-3 p.rank-3_77"}}));
    EXPECT_EQ(numbered({"p.4711.1", "p.4712.0"}), (Numbered{{0, "p.4712.0"}, {1, "p.4711.1"}}));
    EXPECT_EQ(numbered({"node1.2", "node2.0"}), (Numbered{{0, "node2.0"}, {2, "node1.2"}}));
    EXPECT_EQ(numbered({"1/perf.data", "3/perf.data"}), (Numbered{{1, "1/perf.data"}, {3, "3/perf.data"}}));
}

TEST(RankNumbers, OtherwiseFollowTheOrderOfTheNames) {
    EXPECT_EQ(numbered({"p.10000", "p.9999"}), (Numbered{{0, "p.9999"}, {1, "p.10000"}}));
    EXPECT_EQ(numbered({"crank7", "b"}), (Numbered{{0, "b"}, {1, "crank7"}}));
    EXPECT_EQ(numbered({"perf-3.4.data"}), (Numbered{{0, "perf-3.4.data"}}));
}

TEST(RankNumbers, TheDumpsOfOneCallgrindProcessAreOneRank) {
    const ScratchFolder folder;
    const auto write = [&](const std::string& name, int pid, int part) {
        folder.write(name,
                     "pid: " + std::to_string(pid) + "\npart: " + std::to_string(part) + "\nevents: Ir\n");
    };
    write("out.70", 70, 2);
    write("out.70.1", 70, 1);
    write("out.71", 71, 1);
    EXPECT_EQ(numbered_in(folder), (Numbered{{0, "out.70 out.70.1"}, {1, "out.71"}}));
}

std::string perf_with_one_sample(std::uint64_t base, const std::string& path) {
    PerfPipe file;
    file.map(1, 1, base, 0x1000, 0, path);
    file.map(1, 1, base + 0x1000, 0x1000, 0, "/shared");
    file.sample(2, 1, base + 0x10, {base + 0x10, base + 0x1021});
    return file.bytes;
}

TEST(ManyRanks, GetTheSameIdsOnAnyNumberOfThreads) {
    const ScratchFolder folder;
    for (unsigned rank = 0; rank < 40; ++rank) {
        folder.write("perf." + std::to_string(rank),
                     perf_with_one_sample(0x10000 * (rank + 1), "/lib" + std::to_string(rank % 7)));
    }
    const auto ids_on = [&](unsigned jobs) {
        const Profile profile = import_profiles(find_inputs({folder.path()}), nullptr, jobs);
        std::vector<std::string> ids;
        for (const LocationId id : profile.locations.ids()) ids.push_back(describe_location(profile, id));
        EXPECT_EQ(stack_costs(profile, {39}), (StackCosts{{"/lib4+0x10 < /shared+0x20", 1}}));
        return ids;
    };
    EXPECT_EQ(ids_on(1).size(), 8U) << "load addresses must not tell ranks apart";
    EXPECT_EQ(ids_on(1), ids_on(8));
}

TEST(ManyRanks, AnEmptyFileIsAMissingRank) {
    const ScratchFolder folder;
    folder.write("perf.0.data", perf_with_one_sample(0x1000, "/a"));
    folder.write("perf.1.data", "");
    const Profile profile = import_profiles(find_inputs({folder.path()}), nullptr);
    EXPECT_EQ(profile.ranks[RankId{1}].data, RankData::missing);
    EXPECT_NE(warnings_of(profile).find("perf.1.data: it is empty"), std::string::npos);
}

TEST(ManyRanks, AnEventWithoutANameJoinsItsNamedFellows) {
    const ScratchFolder folder;
    for (const std::string rank : {"0", "1", "2"}) {
        PerfPipe file{0, 2};
        if (rank == "1") file.name_event("faults:u");
        file.sample(1, 1, 0x1000);
        folder.write("perf." + rank, file.bytes);
    }
    const Profile profile = import_profiles(find_inputs({folder.path()}), nullptr);
    ASSERT_EQ(profile.metrics.size(), 1U);
    EXPECT_EQ(profile.metrics[MetricId{0}].name, "faults:u");
}

class MadeRun : public testing::Test {
protected:
    void add_rank(RankNumber rank, const std::string& tool, const std::string& file,
                  const std::string& content, const std::optional<RankEnd>& end) {
        const std::filesystem::path folder = rank_folder(run_.path(), rank);
        std::filesystem::create_directories(folder);
        write_rank_start(folder, {.rank = rank,
                                  .size = 8,
                                  .host = "node" + std::to_string(rank / 2),
                                  .tool = tool,
                                  .skipped = tool == "none"});
        if (!file.empty()) run_.write(folder / file, content);
        if (end) write_rank_end(folder, *end);
    }

    Profile import() {
        write_run_record(run_.path(), {.tool = "auto", .exit_status = 1, .warnings = {{"of the whole job"}}});
        return import_profiles(find_inputs({run_.path()}), nullptr);
    }

    ScratchFolder run_;
};

TEST_F(MadeRun, EachRankHasItsStateAndEqualWarningsAreOne) {
    const std::string perf = perf_with_one_sample(0x1000, "/a");
    const RankEnd warned{.exit_code = 0, .warnings = {{.what = "it is cold", .remedy = "heat"}}};
    add_rank(0, "perf", "perf.data", perf, warned);
    add_rank(1, "pprof", "cpu.prof.1", gperftools_file({1, 1, 0x1010}, "1000-2000 r-xp 0 0:0 1 /a\n"),
             warned);
    add_rank(2, "perf", "perf.data", perf, std::nullopt);
    add_rank(3, "perf", "perf.data", perf + "\x09", RankEnd{.signal = 11});
    add_rank(4, "perf", "perf.data", perf, RankEnd{.profile_complete = false});
    add_rank(5, "perf", "", "", RankEnd{});
    add_rank(6, "none", "", "", RankEnd{});
    const Profile profile = import();

    std::vector<RankData> states;
    for (const Rank& rank : profile.ranks) states.push_back(rank.data);
    EXPECT_EQ(states,
              (std::vector{RankData::complete, RankData::complete, RankData::partial, RankData::partial,
                           RankData::partial, RankData::missing, RankData::skipped, RankData::missing}));
    EXPECT_EQ(profile.ranks[RankId{3}].signal, 11);
    EXPECT_EQ(profile.metrics[MetricId{0}].name + ' ' + profile.metrics[MetricId{1}].name,
              "cpu-clock samples");
    ASSERT_EQ(profile.warnings.size(), 7U) << warnings_of(profile);
    EXPECT_EQ(profile.warnings[0].what, "of the whole job");
    EXPECT_EQ(profile.warnings[1].what, "ranks 0-1 (node0): it is cold");
}

Load load_at(std::uint64_t bias, const std::string& path, const std::string& build_id) {
    return {.path = path, .build_id = build_id, .bias = bias, .segments = {{0x1000, 0x2000, 0x1000, true}}};
}

TEST(RecordedLoads, ARangeThatHeldTwoLibrariesHasNoModule) {
    const AddressSpace space =
        recorded_address_space({.loads = {load_at(0x10000, "/a", "aa"), load_at(0x10800, "/b", "bb"),
                                          load_at(0x10000, "/a", "aa")}});
    EXPECT_EQ(space.find(RuntimeAddress{0x127ff})->module->module().path, "/a");
    EXPECT_EQ(space.find(RuntimeAddress{0x12800}), nullptr);
    EXPECT_EQ(space.find(RuntimeAddress{0x13000})->offset_of(RuntimeAddress{0x13000}), FileOffset{0x1800});
}

TEST(RecordedLoads, ACallSiteInSuchARangeHasNoLocation) {
    const std::vector<ProcessImage> images{
        {.pid = 1,
         .loads = {load_at(0x10000, "/a", "aa"), load_at(0x10800, "/b", "bb"),
                   load_at(0x10000, "/a", "aa")}}};
    Interner tables;
    CallSites sites{images, tables};
    const LocationId in_a = sites.locate(1, ReturnAddress{0x12800});
    EXPECT_EQ(in_a, tables.location({ModuleId{0}, FileOffset{0x17ff}}));
    EXPECT_EQ(tables[ModuleId{0}].path, "/a");
    EXPECT_FALSE(sites.locate(1, ReturnAddress{0x12801}));
    EXPECT_FALSE(sites.locate(2, ReturnAddress{0x12800}));
}

TEST(RecordedLoads, TwoBuildsAtOnePathAreToldApartOrGetNoIdentity) {
    const std::vector<ProcessImage> images{{.pid = 1, .loads = {load_at(0, "/a", "aa")}},
                                           {.pid = 2, .loads = {load_at(0, "/a", "bb")}}};
    const auto identified = [&](const std::string& path, std::uint32_t pid) {
        Module module{.path = path};
        identify_module(module, images, pid);
        return module.path + ' ' + module.build_id;
    };
    EXPECT_EQ(identified("/a", 1), "/a aa");
    EXPECT_EQ(identified("/a (deleted)", 2), "/a bb");
    EXPECT_EQ(identified("/a", 3), "/a (several builds) ");
    EXPECT_EQ(identified("/c (deleted)", 1), "/c (deleted) ");
}

}  // namespace
}  // namespace mpiprof
