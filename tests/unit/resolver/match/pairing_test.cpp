// The rules by which functions are paired, on builds that are described here and need no compiler.
#include "resolver/match/pairing.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

#include "resolver/match/comparison.hpp"

namespace mpiprof::matching {
namespace {

/// A function of a made-up library. A name with a capital is exported.
struct Source {
    std::string name;
    std::uint64_t shape = 0;

    /// Its library's functions by name, "@name" for another library's, and "'text" for a string.
    std::vector<std::string> refers_to;
    std::size_t length = 30;
};
using Library = std::vector<Source>;

enum class Kept { all, exported };

/// Lays a library out, in the order of its functions. The build points into this object.
class MadeBuild {
public:
    MadeBuild(Library library, Address start, Kept symbols) : library_{std::move(library)}, start_{start} {
        for (const Source& source : library_) add(source, symbols);
        build.image.regions = {
            {start_, library_.size() * function_size, {}, Region::Use::code},
            {start_ + strings_offset, strings_.size(), bytes_of(strings_), Region::Use::constants}};
    }
    MadeBuild(const MadeBuild&) = delete;
    MadeBuild& operator=(const MadeBuild&) = delete;

    Address address_of(std::string_view name) const {
        const auto index = std::ranges::find(library_, name, &Source::name) - library_.begin();
        return start_ + static_cast<Address>(index) * function_size;
    }

    const std::string& name_at(Address address) const {
        return library_[(address - start_) / function_size].name;
    }

    Build build;

private:
    static constexpr std::uint64_t function_size = 0x100;
    static constexpr std::uint64_t strings_offset = 0x100000;

    void add(const Source& source, Kept symbols) {
        const bool is_exported = source.name.front() <= 'Z';
        Routine routine{.address = address_of(source.name),
                        .size = function_size,
                        .shape = source.shape,
                        .length = source.length};
        if (symbols == Kept::all) {
            routine.name = source.name;
            routine.is_global = is_exported;
        }
        for (const std::string& word : source.refers_to) routine.references.push_back(target_of(word));
        if (is_exported || symbols == Kept::all)
            build.image.definitions.push_back(
                {routine.address, function_size, source.name, true, is_exported});
        build.routines.push_back(std::move(routine));
    }

    Target target_of(std::string_view word) {
        if (word.starts_with('@')) return {0, word.substr(1)};
        if (!word.starts_with('\'')) return {address_of(word)};
        const Address address = start_ + strings_offset + strings_.size();
        strings_.append(word.substr(1)).push_back('\0');
        return {address};
    }

    Library library_;
    Address start_;
    std::string strings_;
};

/// The library that ran, stripped, and a reference with all its symbols at other addresses.
struct TwoBuilds {
    MadeBuild stripped;
    MadeBuild reference;
    Exports exports = find_exports(stripped.build.image, reference.build.image);

    TwoBuilds(Library ran, Library other)
        : stripped{std::move(ran), 0x1000, Kept::exported}, reference{std::move(other), 0x48000, Kept::all} {}

    ExportTrial trial() const { return try_exports(exports, stripped.build, reference.build); }

    Likeness likeness(std::string_view name) const {
        return Comparison{stripped.build, reference.build, exports}
            .judge({stripped.address_of(name), reference.address_of(name)})
            .likeness;
    }
};

/// From each function's true name to the name that it was given.
using Names = std::map<std::string, std::string>;

Names given_names(Library ran, Library other) {
    const TwoBuilds builds{std::move(ran), std::move(other)};
    Names names;
    for (const MatchedRoutine& match :
         pair_routines(builds.stripped.build, builds.reference.build, builds.exports))
        names[builds.stripped.name_at(match.stripped->address)] = match.reference->name;
    return names;
}

Names rightly_named(std::initializer_list<std::string> functions) {
    Names names;
    for (const std::string& name : functions) names[name] = name;
    return names;
}

Library reversed(Library library) {
    std::ranges::reverse(library);
    return library;
}

TEST(Pairing, AShapeThatOccursOnceGivesTheNameWhereverItLies) {
    const Library library{{"solve", 1}, {"pivot", 2}, {"scale", 3}};
    EXPECT_EQ(given_names(library, reversed(library)), rightly_named({"solve", "pivot", "scale"}));
}

TEST(Pairing, AShortFunctionNeedsAKnownCaller) {
    const Library library{{"Api", 1, {"called"}},
                          {"called", 2, {}, 2},
                          {"too_short", 3, {}, significant_length - 1},
                          {"long_enough", 4, {}, significant_length}};
    EXPECT_EQ(given_names(library, library), rightly_named({"Api", "called", "long_enough"}));
}

TEST(Pairing, EqualFunctionsAreToldApartByTheirCallersOrNotAtAll) {
    const Library called{{"Api", 1, {"left", "right"}}, {"left", 2}, {"right", 2}};
    EXPECT_EQ(given_names(called, reversed(called)), rightly_named({"Api", "left", "right"}));
    const Library alone{{"left", 2}, {"right", 2}};
    EXPECT_EQ(given_names(alone, alone), Names{});
}

TEST(Pairing, EqualFunctionsAreToldApartByWhatTheyReferTo) {
    const Library library{{"sine", 1, {"@sin"}},   {"cosine", 1, {"@cos"}},  {"warn", 2, {"'warning"}},
                          {"fail", 2, {"'error"}}, {"outer_a", 3, {"sine"}}, {"outer_b", 3, {"cosine"}}};
    EXPECT_EQ(given_names(library, reversed(library)),
              rightly_named({"sine", "cosine", "warn", "fail", "outer_a", "outer_b"}));
}

TEST(Pairing, AChangedFunctionStaysUnnamedAndItsCallerDoesNot) {
    EXPECT_EQ(given_names({{"Api", 1, {"helper"}}, {"helper", 2}}, {{"Api", 1, {"helper"}}, {"helper", 3}}),
              rightly_named({"Api"}));
}

TEST(Pairing, OldCodeUnderANewNameIsRefusedByItsCaller) {
    // The rebuild changed Api and helper, and moved helper's old code into a function that Api does not call.
    const Library ran{{"Api", 1, {"helper"}}, {"helper", 2}};
    const Library rebuilt{{"Api", 5, {"helper"}}, {"helper", 6}, {"old_helper", 2}};
    EXPECT_EQ(given_names(ran, rebuilt), Names{});
}

TEST(Pairing, AFunctionThatTwoCallersDisagreeAboutStaysUnnamed) {
    // The linker folded `left` and `right` into one.
    const Library ran{{"First", 1, {"left"}}, {"Second", 2, {"left"}}, {"left", 3}, {"other", 4}};
    const Library unfolded{
        {"First", 1, {"left"}}, {"Second", 2, {"right"}}, {"left", 3}, {"right", 3}, {"other", 4}};
    EXPECT_EQ(given_names(ran, unfolded), rightly_named({"other"}));
}

TEST(Pairing, RecursionEnds) {
    const Library library{{"even", 1, {"odd"}}, {"odd", 2, {"even"}}};
    EXPECT_EQ(given_names(library, reversed(library)), rightly_named({"even", "odd"}));
}

TEST(Pairing, AShuffledLibraryOfFewShapesGetsNoWrongName) {
    for (unsigned seed = 0; seed < 20; ++seed) {
        std::mt19937 random{seed};
        constexpr std::size_t count = 60;
        const auto name = [](std::size_t number) {
            return (number < 6 ? "F" : "f") + std::to_string(number);
        };
        Library library;
        for (std::size_t number = 0; number < count; ++number)
            library.push_back({name(number), random() % 7, {name(random() % count), name(random() % count)}});
        Library shuffled = library;
        std::ranges::shuffle(shuffled, random);
        const Names names = given_names(library, shuffled);
        EXPECT_GT(names.size(), count / 2) << seed;
        for (const auto& [truth, given] : names) EXPECT_EQ(given, truth) << seed;
    }
}

TEST(Comparison, FollowsCalleesAndKnowsWhatItCouldNotCompare) {
    const TwoBuilds builds{{{"same", 1, {"'text", "@free"}},
                            {"deep", 2, {"leaf"}},
                            {"leaf", 3, {"'old"}},
                            {"unsure", 4, {"changed"}},
                            {"changed", 5}},
                           {{"same", 1, {"'text", "@free"}},
                            {"deep", 2, {"leaf"}},
                            {"leaf", 3, {"'new"}},
                            {"unsure", 4, {"changed"}},
                            {"changed", 6}}};
    EXPECT_EQ(builds.likeness("same"), Likeness::same);
    EXPECT_EQ(builds.likeness("deep"), Likeness::different);
    EXPECT_EQ(builds.likeness("unsure"), Likeness::unproven);
    EXPECT_EQ(builds.likeness("changed"), Likeness::different);
}

TEST(Exports, AReferenceNeedsHalfOfThem) {
    const Library ran{{"A", 1}, {"B", 2}, {"C", 3}, {"D", 4}};
    EXPECT_EQ(refusal_by_names(TwoBuilds{ran, {{"A", 1}, {"B", 2}, {"E", 3}}}.exports), std::nullopt);
    EXPECT_EQ(refusal_by_names(TwoBuilds{ran, {{"A", 1}, {"E", 2}}}.exports),
              "another library: it has 1 of the 4 exported functions");
}

TEST(Exports, ShowWhetherShapesCanBeTrusted) {
    const Library ran{{"A", 1}, {"B", 2}, {"C", 3}};
    EXPECT_EQ(TwoBuilds(ran, {{"A", 1}, {"B", 8}, {"C", 9}}).trial().refusal(), std::nullopt);

    const ExportTrial recompiled = TwoBuilds(ran, {{"A", 7}, {"B", 8}, {"C", 9}}).trial();
    EXPECT_EQ(recompiled.equal, 0U);
    EXPECT_TRUE(recompiled.refusal());

    const ExportTrial swapped = TwoBuilds(ran, {{"A", 1}, {"B", 3}, {"C", 2}}).trial();
    EXPECT_EQ(swapped.misleading, 2U);
    EXPECT_TRUE(swapped.refusal());
}

}  // namespace
}  // namespace mpiprof::matching
