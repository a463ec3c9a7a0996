#include <gtest/gtest.h>

#include <random>

#include "resolver/bytes/mapped_file.hpp"
#include "resolver/import/kinds.hpp"
#include "resolver/pipeline/better_names.hpp"
#include "resolver/pipeline/pipeline.hpp"
#include "resolver/pipeline/run_cache.hpp"
#include "tests/unit/scratch_folder.hpp"

namespace mpiprof {
namespace {

/// A module with one location for each name. An empty name stands for none.
ResolvedProfile named_as(const std::vector<std::string>& names, NamedBy named_by = NamedBy::symbols) {
    ResolvedProfile resolved;
    auto& [profile, symbols] = resolved;
    const MetricId metric = profile.metrics.add({"Ir", "instructions"});
    Stream stream;
    for (const std::string& name : names) {
        const std::string number = std::to_string(profile.modules.size());
        const ModuleId module = profile.modules.add({.path = "/lib" + number, .build_id = "a" + number});
        const LocationId location = profile.locations.add({module, FileOffset{0x1234}});
        stream.stacks.push_back({profile.stacks.add({{}, location}), metric, -5});
        const FunctionId function = symbols.functions.add(
            {.name = name, .module = module, .named_by = name.empty() ? NamedBy::address : named_by});
        symbols.locations.add({.frames = {{function}}});
        symbols.modules.add({.matched_with = named_by == NamedBy::code_match ? "lib.a" : ""});
    }
    profile.costs.put(profile.ranks.add({.host = "node1", .exit_code = -1}), {stream});
    return resolved;
}

std::string chosen(const ResolvedProfile& now, const ResolvedProfile& before, bool keep_matches = true) {
    const auto [symbols, improved] =
        choose_better_names(now.profile, now.symbols, before.profile, before.symbols, keep_matches);
    std::string text;
    for (const ResolvedLocation& location : symbols.locations)
        text += symbols.functions[location.frames[0].function].name + ',';
    return text + (improved ? " improved" : "");
}

TEST(BetterNames, EachModuleKeepsItsBest) {
    EXPECT_EQ(chosen(named_as({"", "g"}), named_as({"f", ""})), "f,g, improved");
    EXPECT_EQ(chosen(named_as({""}), named_as({"f"})), "f,");
    EXPECT_EQ(chosen(named_as({"guess"}, NamedBy::code_match), named_as({"f"})), "f,");
    EXPECT_EQ(chosen(named_as({"f"}, NamedBy::debuginfo), named_as({"alias"})), "f, improved");
    EXPECT_EQ(chosen(named_as({""}), named_as({"guess"}, NamedBy::code_match), false), ",");
}

TEST(BetterNames, NeverPassToAnotherBuild) {
    ResolvedProfile rebuilt = named_as({""});
    rebuilt.profile.modules[ModuleId{0}].build_id = "ff";
    EXPECT_EQ(chosen(rebuilt, named_as({"f"})), ",");
}

class WrittenCache : public testing::Test {
protected:
    void SetUp() override {
        auto [profile, symbols] = named_as({"f", "g"});
        profile.ranks[RankId{0}].series = {
            {"heap", "bytes", "ns", 5, std::vector<SeriesPoint>{{1, 2}, {3, -4}}}};
        write_run_cache(run_.path(), {{7, 8}, {1, 3}}, {std::move(profile), LoadedLibraries{}}, symbols);
        bytes_ = as_text(MappedFile{run_.path() / "cache/resolved"}.bytes());
    }

    ScratchFolder run_;
    std::string bytes_;
};

TEST_F(WrittenCache, ReadsBack) {
    const CachedRun cached = read_run_cache(run_.path()).value();
    EXPECT_EQ(cached.origin.fingerprint, (RunFingerprint{7, 8}));
    const Profile& profile = cached.profile;
    EXPECT_EQ(profile.ranks[RankId{0}].exit_code, -1);
    EXPECT_EQ(profile.ranks[RankId{0}].series.at(0).points.unpack().at(1).value, -4);
    EXPECT_EQ(profile.locations[LocationId{1}].position, Position{FileOffset{0x1234}});
    EXPECT_EQ(profile.costs.get({0}).at(0).stacks.at(1).cost, -5);
    EXPECT_EQ(cached.symbols.functions[FunctionId{1}].name, "g");
}

TEST_F(WrittenCache, IsIgnoredAfterAnyCutOrChangedByte) {
    for (std::size_t place = 0; place < bytes_.size(); ++place) {
        run_.write("cache/resolved", bytes_.substr(0, place));
        EXPECT_FALSE(read_run_cache(run_.path())) << place;
        std::string changed = bytes_;
        changed[place] ^= 1;
        run_.write("cache/resolved", changed);
        EXPECT_FALSE(read_run_cache(run_.path())) << place;
    }
}

TEST_F(WrittenCache, NeverYieldsAnIdOutsideItsTable) {
    std::mt19937 random{2024};
    int refused = 0;
    for (int round = 0; round < 5000; ++round) {
        std::string body = bytes_;
        body[random() % body.size()] = static_cast<char>(random() % 8);
        try {
            const CachedRun cached = decode_run_cache(bytes_of(body));
            const Symbols& symbols = cached.symbols;
            for (const ResolvedLocation& location : symbols.locations) {
                ASSERT_LT(location.frames.front().function.index, symbols.functions.size());
            }
        } catch (const MalformedInput&) {
            ++refused;
        }
    }
    EXPECT_GT(refused, 1000);
}

TEST(RunCache, OfANewerVersionIsKeptAndMentioned) {
    const ScratchFolder run;
    write_run_record(run.path(), {});
    const std::string newer = "mpiprof cache " + std::to_string(cache_version + 1) + "\nanything";
    const std::string file = run.write("cache/resolved", newer);
    const std::vector<Problem> warnings = load_profile({{run.path()}}).profile.warnings;
    EXPECT_NE(warnings.back().what.find("newer mpiprof"), std::string::npos);
    EXPECT_EQ(as_text(MappedFile{file}.bytes()), newer);
}

TEST(RunCache, NeverHidesTheNewerCountsOfARankThatStillRuns) {
    const ScratchFolder run;
    write_run_record(run.path(), {});
    write_rank_start(std::filesystem::path{run.write("ranks/0/0/start.txt", "")}.parent_path(),
                     {.tool = "stat"});
    for (const std::uint64_t count : {1U, 2U}) {
        run.write("ranks/0/0/counts.txt", "event\tcycles\ncount\tcycles\t" + std::to_string(count) + '\n');
        const Profile profile = load_profile({{run.path()}}).profile;
        EXPECT_EQ(tallies_of(profile.ranks[RankId{0}], region_tallies).at(0).counts.at(0).value, count);
        EXPECT_EQ(stored_cache_version(run.path()), cache_version);
    }
}

using namespace std::string_view_literals;

/// As the encoder of mpiprof 0.1.0 wrote it, without the checksum. It has one of each struct, and no two of
/// its numbers are equal. Never change it.
constexpr std::string_view cache_of_version_1 =
    "mpiprof cache 1\12,-\1\3\1\5./app\4perf\2\1\20\1\1\11cpu-clock\2ns\1\1\1\4/app\2ab\1\1\2\3\2\1\4\5\6"
    "\1\1\7\10\1\11\5entry\1\12\0036.1\4boot\5_text\13\1\5label\3l.c\14\2\1\2\15\1\1\3\16\0\2\0\1\1\2\1"
    "\17\5node1\3cpu\21\1\1\22\1\23\1\24\1\25\26\1\13MPI_Barrier\2\27\30\1\1\31\32\1\33\1\34\1\35\36\37\7"
    "aarch64\0 \1!\10\42\0\0\0\0\0\0\0#$\1\2\2\1\1%&\1\4what\5cause\6remedy\1\3a.c\1\5solve\1\1'\1(\1\2\1"
    ")\1\1\1*\0\1\1\0+\1\6/debug\5lib.a\1\1\6/tried\11debuglink\0\3why\3fix\1\5names\0\0\1./\4main\1\2"
    "\00101\1\1\2\00123"sv;

TEST(OldCaches, Version1BecomesTodaysModel) {
    const CachedRun cached = decode_run_cache(bytes_of(cache_of_version_1));
    const auto& [origin, profile, libraries, symbols] = cached;
    EXPECT_EQ(origin.fingerprint, (RunFingerprint{.size = 44, .hash = 45}));
    EXPECT_FALSE(libraries);
    EXPECT_EQ(std::tuple(profile.job.tool, profile.job.stack_source, profile.shape),
              std::tuple("perf", StackSource::unwinding, CostShape::stacks));

    // Designated initializers stop compiling when fields change places.
    const auto expect_same = [](const auto& read, const std::remove_cvref_t<decltype(read)>& expected) {
        EXPECT_EQ(encode(read), encode(expected));
    };
    expect_same(profile.metrics[{0}], {.name = "cpu-clock", .unit = "ns", .sampled = true});
    expect_same(profile.modules[{0}], {.kind = ModuleKind::vdso,
                                       .path = "/app",
                                       .build_id = "ab",
                                       .stamp = FileStamp{.size = 1, .modified_ns = 2, .code_hash = 3},
                                       .architecture = Architecture::aarch64,
                                       .segments = {{.offset = FileOffset{4},
                                                     .address = ElfAddress{5},
                                                     .file_size = 6,
                                                     .executable = true}},
                                       .evidence = {.extents = {{.offset = FileOffset{7}, .size = 8}},
                                                    .entries = {{.address = ElfAddress{9}, .name = "entry"}},
                                                    .profiled_ns = 10},
                                       .kernel = {.release = "6.1",
                                                  .boot_id = "boot",
                                                  .anchor_symbol = "_text",
                                                  .anchor_address = RuntimeAddress{11}}});
    expect_same(profile.labels[{0}], {.function = "label", .file = "l.c", .line = 12});
    expect_same(profile.locations[{0}], {.module = {0}, .position = FileOffset{13}, .label = {0}});
    expect_same(profile.stacks[{1}], {.caller = {0}, .location = {1}});
    expect_same(profile.warnings.at(0), {.what = "what", .cause = "cause", .remedy = "remedy"});
    expect_same(profile.costs.get({0}).at(0),
                {.pid = 46,
                 .tid = 47,
                 .name = "main",
                 .stacks = {{.stack = {1}, .metric = {0}, .cost = 48, .samples = 49}},
                 .arcs = {{.call_site = {0}, .callee = {1}, .metric = {0}, .inclusive = 50, .calls = 51}}});

    const CrashFacts crash{.ending = Ending::mpi_abort,
                           .number = 25,
                           .signal_code = 26,
                           .fault_address = 27,
                           .sender = 28,
                           .stack_overflow = true,
                           .time_ns = 29,
                           .pid = 30,
                           .tid = 31,
                           .architecture = "aarch64",
                           .under_valgrind = false,
                           .instruction_address = 32,
                           .instruction = {std::byte{33}},
                           .cpu = {34},
                           .omitted_frames = 35,
                           .omitted_at = 36,
                           .stack_complete = true};
    Rank rank{.number = 15,
              .host = "node1",
              .cpu_model = "cpu",
              .vector_bits = 17,
              .data = RankData::partial,
              .exit_code = 18,
              .signal = 19,
              .stop_signal = 37,
              .ended_ns = 38,
              .wall_ns = 20,
              .cpu_ns = 21,
              .lost_samples = 22,
              .snapshots = {{.kind = "crash", .stack = {{1}, {0}}, .details = to_tally(crash)}}};
    add_tally(rank, mpi_tallies, {.function = "MPI_Barrier", .call_site = {1}, .calls = 23, .wall_ns = 24});
    expect_same(profile.ranks[{0}], rank);

    expect_same(symbols.functions[{0}], {.name = "solve",
                                         .module = {0},
                                         .entry = ElfAddress{39},
                                         .file = {0},
                                         .line = 40,
                                         .named_by = NamedBy::symbols,
                                         .symbol = "solve"});
    expect_same(symbols.locations[{0}],
                {.address = ElfAddress{41}, .frames = {{.function = {0}, .file = {0}, .line = 42}}});
    expect_same(
        symbols.modules[{0}],
        {.symbols_from = "/debug",
         .matched_with = "lib.a",
         .verified = true,
         .candidates = {{.path = "/tried", .found_by = "debuglink", .accepted = false, .reason = "why"}},
         .remedy = "fix"});
    EXPECT_EQ(symbols.warnings.at(0).what, "names");
}

/// The types of all fields, down to the numbers and texts, with the size of each number.
template <class Type>
std::string layout_of(const Type& value) {
    if constexpr (NumberLike<Type>) {
        return (std::is_enum_v<Type>     ? "e"
                : std::is_signed_v<Type> ? "i"
                                         : "u") +
               std::to_string(sizeof value);
    } else if constexpr (std::same_as<Type, std::string>) {
        return "text";
    } else if constexpr (std::same_as<Type, StoredBytes> || std::same_as<Type, PointList> ||
                         std::same_as<Type, RarelyReadBytes>) {
        return "packed";
    } else if constexpr (std::same_as<Type, Position>) {
        return "position" + std::to_string(std::variant_size_v<Position>);
    } else if constexpr (std::same_as<Type, CostStore>) {
        return layout_of(RankCosts{});
    } else if constexpr (requires { value.has_value(); }) {
        return '?' + layout_of(typename Type::value_type{});
    } else if constexpr (requires { value.begin(); }) {
        return '*' + std::to_string(value.size()) +
               layout_of(std::remove_cvref_t<decltype(*value.begin())>{});
    } else if constexpr (requires { value.second; }) {
        return '(' + layout_of(value.first) + layout_of(value.second) + ')';
    } else {
        std::string fields;
        for_each_field(value, [&](const auto& field) { fields += layout_of(field); });
        return '{' + fields + '}';
    }
}

template <class Item>
std::string layout_of_kind(TallyKind<Item> kind) {
    return std::string{kind.name} + layout_of(Item{});
}

/// FNV-1a, which is the same on every machine.
std::uint32_t hash_of(std::string_view text) {
    std::uint32_t hash = 2166136261;
    for (const char letter : text) hash = (hash ^ static_cast<std::uint8_t>(letter)) * 16777619;
    return hash;
}

TEST(RunCache, ChangesItsLayoutOnlyTogetherWithItsVersion) {
    const std::map<unsigned, std::uint32_t> layout_by_version{{2, 1271961605}};
    EXPECT_EQ(hash_of(layout_of(CachedRun{})), layout_by_version.at(cache_version))
        << "If this version was released: raise cache_version, read the old layout in old_caches.cpp, and add a "
           "cache of it to this file. Then add the new hash here.";
}

TEST(RunCache, TalliesGrowOnlyAtTheirEnds) {
    const std::vector<std::pair<std::string, std::string>> now_and_released{
        {layout_of_kind(mpi_tallies), "mpi-calls{text{u4}u8i8"},
        {layout_of_kind(event_tallies), "events{texttextu1text"},
        {layout_of_kind(ratio_tallies), "ratios{texttexttextu1"},
        {layout_of_kind(region_tallies), "regions{*0textu8u8*0{textu8u8u8u8}"},
        {layout_of_kind(system_call_tallies), "system-calls{textu8u8i8"},
        {layout_of_kind(trace_end_tallies), "trace-ends{text*0text"},
        {layout_of_kind(memory_error_tallies),
         "memory-errors{texttext*0{texttexttextu4}text*0{texttexttextu4}u8u8"},
        {layout_of_kind(checked_process_tallies), "checked-processesu4"}};
    for (const auto& [now, released] : now_and_released) EXPECT_EQ(now.substr(0, released.size()), released);
}

}  // namespace
}  // namespace mpiprof
