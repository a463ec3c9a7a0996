// Finds the libraries of which ranks loaded different builds.
#include <algorithm>
#include <iterator>
#include <set>

#include "resolver/analysis/libraries/checks.hpp"
#include "resolver/analysis/libraries/loaded_files.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// One build of a library, wherever it was found.
struct LibraryBuild {
    const LoadedObject* example = nullptr;
    Ranks ranks;
    bool expected = true;      ///< nothing says that the launching shell would load another
    std::vector<bool> doubts;  ///< the reasons why the user may not mean it, the strongest first
};

bool is_same_build(const Module& one, const Module& other) {
    const FileStamp first = one.stamp.value_or(FileStamp{});
    const FileStamp second = other.stamp.value_or(FileStamp{});
    // A profiler's own file may tell nothing but the path.
    if ((one.build_id.empty() && !one.stamp) || (other.build_id.empty() && !other.stamp))
        return one.path == other.path;
    return one.build_id == other.build_id && first.code_hash == second.code_hash && first.size == second.size;
}

std::map<std::string, std::vector<LibraryBuild>> builds_by_name(const LoadedLibraries& loads) {
    std::set<const LoadedObject*> unexpected;
    for (const auto& [pair, ranks] : loads.unexpected) unexpected.insert(&loads.objects[pair.first]);
    std::map<std::string, std::vector<LibraryBuild>> names;
    for (const LoadedObject& object : loads.objects) {
        std::vector<LibraryBuild>& builds = names[object.name];
        auto build = std::ranges::find_if(builds, [&](const LibraryBuild& known) {
            return is_same_build(known.example->module, object.module);
        });
        if (build == builds.end()) build = builds.insert(build, {&object, {}, !unexpected.contains(&object)});
        Ranks both;
        std::ranges::set_union(build->ranks, object.ranks, std::back_inserter(both));
        build->ranks = std::move(both);
    }
    return names;
}

/// A rank may hold several builds, where its script runs tools from elsewhere. Two ranks
/// disagree only if they have none in common.
bool some_ranks_share_no_build(const std::vector<LibraryBuild>& builds) {
    std::map<RankNumber, std::vector<const LibraryBuild*>> by_rank;
    for (const LibraryBuild& build : builds) {
        for (const RankNumber rank : build.ranks) by_rank[rank].push_back(&build);
    }
    std::set<std::vector<const LibraryBuild*>> combinations;
    for (const auto& [rank, held] : by_rank) combinations.insert(held);
    return std::ranges::any_of(combinations, [&](const auto& one) {
        return std::ranges::any_of(combinations, [&](const auto& other) {
            return std::ranges::find_first_of(one, other) == one.end();
        });
    });
}

/// Whether the user's own LD_LIBRARY_PATH, LD_PRELOAD or --lib led to it.
bool was_asked_for(const LoadedLibraries& loads, const LoadedObject& object) {
    if (object.found_by.rule <= SearchRule::preload) return true;
    return std::ranges::any_of(loads.settings, [&](const auto& entry) {
        return search_reaches(join(entry.first.user_folders, ":"), object.opened_as);
    });
}

bool is_known_stripped(const LoadedObject& object) {
    const std::shared_ptr<const ElfFile> file = open_loaded_file(object);
    return file && !file->has_symbol_table();
}

/// The build that the user probably meant comes first. What the launching shell would load counts late: the
/// user's own copy often reaches the ranks through a script or a .bashrc, which that shell does not run.
void sort_by_intent(const LoadedLibraries& loads, std::vector<LibraryBuild>& builds) {
    for (LibraryBuild& build : builds) {
        const LoadedObject& object = *build.example;
        const SearchRule rule = object.found_by.rule;
        build.doubts = {is_system_file(object.module.path),  !was_asked_for(loads, object),
                        is_known_stripped(object),           !build.expected,
                        rule != SearchRule::ld_library_path, rule >= SearchRule::cache};
    }
    std::ranges::stable_sort(builds, {}, [](const LibraryBuild& build) {
        return std::pair{build.doubts, -std::ssize(build.ranks)};
    });
}

std::string describe_build(const LibraryBuild& build, const std::vector<LibraryBuild>& all) {
    const Module& module = build.example->module;
    const auto shares_path = [&](const LibraryBuild& other) {
        return &other != &build && other.example->module.path == module.path;
    };
    const auto twin = std::ranges::find_if(all, shares_path);
    if (twin == all.end()) return module.path;
    if (twin->example->module.build_id != module.build_id && !module.build_id.empty()) {
        return module.path + " (build-id " + module.build_id.substr(0, 8) + ')';
    }
    return module.path + " (" +
           format_count(static_cast<std::int64_t>(module.stamp.value_or(FileStamp{}).size)) + " bytes)";
}

LibraryVerdict describe_disagreement(const LoadedLibraries& loads, const std::vector<LibraryBuild>& builds) {
    const LoadedObject& meant = *builds[0].example;
    const LibraryBuild& stray = builds[1];
    const bool same_path = meant.module.path == stray.example->module.path;
    Problem problem =
        explain_choice(loads, *stray.example, stray.ranks,
                       same_path || !meant.opened_as.starts_with('/') ? meant.module.path : meant.opened_as);
    problem.what = name_ranks(loads, stray.ranks) + " loaded " + describe_build(stray, builds) + ", " +
                   name_ranks(loads, builds[0].ranks) + " loaded " + describe_build(builds[0], builds);
    if (builds.size() > 2)
        problem.what += ", and other ranks " + count_of(builds.size() - 2, "further build");
    problem.what = "different builds of " + std::string{base_name(meant.name)} + ": " + problem.what;
    return {LibraryVerdict::Kind::disagreement, meant.name, stray.ranks, problem};
}

}  // namespace

void judge_disagreements(const LoadedLibraries& loads, std::vector<LibraryVerdict>& verdicts) {
    std::multimap<SearchRule, LibraryVerdict> by_rule;
    for (auto& [name, builds] : builds_by_name(loads)) {
        if (builds.size() < 2 || !some_ranks_share_no_build(builds)) continue;
        sort_by_intent(loads, builds);
        by_rule.emplace(builds.front().example->found_by.rule, describe_disagreement(loads, builds));
    }
    for (auto& [rule, verdict] : by_rule) verdicts.push_back(std::move(verdict));
}

}  // namespace mpiprof
