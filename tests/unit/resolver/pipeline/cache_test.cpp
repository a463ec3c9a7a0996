#include <gtest/gtest.h>

#include <random>

#include "resolver/bytes/mapped_file.hpp"
#include "resolver/pipeline/better_names.hpp"
#include "resolver/pipeline/cache_layout.hpp"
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
        write_run_cache(run_.path(), {{7, 8}, {1, 3}, named_as({"f", "g"})});
        bytes_ = as_text(MappedFile{run_.path() / "cache/resolved"}.bytes());
    }

    ScratchFolder run_;
    std::string bytes_;
};

TEST_F(WrittenCache, ReadsBack) {
    const CachedRun cached = read_run_cache(run_.path()).value();
    EXPECT_EQ(cached.fingerprint, (RunFingerprint{7, 8}));
    const Profile& profile = cached.resolved.profile;
    EXPECT_EQ(profile.ranks[RankId{0}].exit_code, -1);
    EXPECT_EQ(profile.locations[LocationId{1}].position, Position{FileOffset{0x1234}});
    EXPECT_EQ(profile.costs.get({0}).at(0).stacks.at(1).cost, -5);
    EXPECT_EQ(cached.resolved.symbols.functions[FunctionId{1}].name, "g");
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
        std::string body = bytes_.substr(cache_magic.size());
        body[random() % body.size()] = static_cast<char>(random() % 8);
        try {
            const CachedRun cached = decode_run_cache(bytes_of(body));
            const Symbols& symbols = cached.resolved.symbols;
            for (const ResolvedLocation& location : symbols.locations) {
                ASSERT_LT(location.frames.front().function.index, symbols.functions.size());
            }
        } catch (const MalformedInput&) {
            ++refused;
        }
    }
    EXPECT_GT(refused, 1000);
}

}  // namespace
}  // namespace mpiprof
