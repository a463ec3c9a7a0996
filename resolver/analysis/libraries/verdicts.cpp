#include "resolver/analysis/libraries/verdicts.hpp"

#include <algorithm>
#include <iterator>
#include <set>

#include "resolver/analysis/libraries/checks.hpp"
#include "resolver/analysis/libraries/loaded_files.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/unseen_program.hpp"

namespace mpiprof {
namespace {

using Verdicts = std::vector<LibraryVerdict>;
using Kind = LibraryVerdict::Kind;

/// Merges what the settings of several ranks have in common.
template <class Item>
std::map<Item, Ranks> ranks_by(const LoadedLibraries& loads, std::vector<Item> LoaderRecord::*list) {
    std::map<Item, Ranks> merged;
    for (const auto& [setting, ranks] : loads.settings) {
        for (const Item& item : setting.*list)
            merged[item].insert(merged[item].end(), ranks.begin(), ranks.end());
    }
    for (auto& [item, ranks] : merged) {
        std::ranges::sort(ranks);
        ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
    }
    return merged;
}

/// The object of this name, other than `copy`, that the first of `ranks` loaded; or null.
const LoadedObject* rival_of(const LoadedLibraries& loads, const LibraryCopy& copy, const Ranks& ranks) {
    const auto rival = std::ranges::find_if(loads.objects, [&](const LoadedObject& object) {
        return object.name == copy.name && object.opened_as != copy.path &&
               std::ranges::binary_search(object.ranks, ranks.front());
    });
    return rival == loads.objects.end() ? nullptr : &*rival;
}

void judge_failed_starts(const LoadedLibraries& loads, Verdicts& verdicts) {
    const Ranks& ranks = loads.not_started;
    if (ranks.empty()) return;
    Problem problem{
        .what = "the loader could not start the program on " + name_ranks(loads, ranks),
        .cause = "its own message, in the job's output, names the library that it could not find",
        .remedy =
            "make that library available on every host, and name it with --lib FILE or in LD_LIBRARY_PATH"};
    const std::map<std::string, Ranks> missing = missing_folders(loads, ranks);
    if (!missing.empty())
        problem.cause +=
            '\n' + describe_missing_folder(loads, missing.begin()->first, missing.begin()->second);
    verdicts.push_back({Kind::not_started, "", ranks, problem});
}

void judge_passed_over(const LoadedLibraries& loads, Verdicts& verdicts) {
    for (const auto& [copy, ranks] : ranks_by(loads, &LoaderRecord::passed_over)) {
        const LoadedObject* loaded = rival_of(loads, copy, ranks);
        if (loaded == nullptr) continue;
        Problem problem = explain_choice(loads, *loaded, ranks, copy.path);
        problem.what = name_ranks(loads, ranks) + " loaded " + loaded->module.path + ", not " + copy.path +
                       " from your LD_LIBRARY_PATH";
        verdicts.push_back({Kind::passed_over, copy.name, ranks, problem});
    }
}

void judge_unexpected(const LoadedLibraries& loads, Verdicts& verdicts) {
    for (const auto& [pair, ranks] : loads.unexpected) {
        const LoadedObject& loaded = loads.objects[pair.first];
        const std::string& expected = pair.second.path;
        Problem problem = explain_choice(loads, loaded, ranks, expected);
        problem.what = name_ranks(loads, ranks) + " loaded " + loaded.module.path +
                       ", where the launching shell would load " +
                       (expected == loaded.opened_as ? "another build" : expected);
        if (is_system_file(expected) && !is_system_file(loaded.module.path))
            problem.remedy =
                "if you meant that copy, nothing is wrong; if you meant the system's, " + problem.remedy;
        verdicts.push_back({Kind::unexpected, loaded.name, ranks, problem});
    }
}

void judge_damage(const LoadedLibraries& loads, Verdicts& verdicts) {
    for (auto [problem, ranks] : loads.damage) {
        if (!ranks.empty()) problem.what = name_ranks(loads, ranks) + ": " + problem.what;
        verdicts.push_back({Kind::damaged, "", ranks, problem});
    }
}

/// The program of a process, if that is only a shell or the like; else null.
const LoadedObject* starter_of(const LoadedLibraries& loads, const std::vector<ObjectIndex>& process) {
    const auto program =
        std::ranges::find_if(process, [&](ObjectIndex index) { return loads.objects[index].is_program; });
    if (program == process.end() || !is_mere_starter(loads.objects[*program].name)) return nullptr;
    return &loads.objects[*program];
}

/// The ranks of which only shells and the like were recorded, by the name of one of those.
std::map<std::string, Ranks> unseen_ranks(const LoadedLibraries& loads) {
    std::map<RankNumber, std::string> starters;
    std::set<RankNumber> explained{loads.not_started.begin(), loads.not_started.end()};
    for (const auto& [problem, ranks] : loads.damage) explained.insert(ranks.begin(), ranks.end());
    for (const auto& [process, ranks] : loads.load_orders) {
        const LoadedObject* starter = starter_of(loads, process);
        if (starter == nullptr) {
            explained.insert(ranks.begin(), ranks.end());
        } else {
            for (const RankNumber rank : ranks) starters[rank] = base_name(starter->name);
        }
    }
    std::map<std::string, Ranks> unseen;
    for (const auto& [rank, starter] : starters) {
        if (!explained.contains(rank)) unseen[starter].push_back(rank);
    }
    return unseen;
}

void judge_unseen(const LoadedLibraries& loads, Verdicts& verdicts) {
    for (const auto& [starter, ranks] : unseen_ranks(loads)) {
        verdicts.push_back(
            {Kind::unseen, "", ranks,
             escaped_program("the program behind " + starter + ", if any, was not seen on " +
                             name_ranks(loads, ranks) +
                             ": its libraries are neither listed nor forced, and only perf samples it")});
    }
}

/// A loaded library that differs from one of `sonames` only in its version; or null.
const LoadedObject* other_version_of(const LoadedLibraries& loads, const std::vector<std::string>& sonames) {
    const auto stem = [](std::string_view name) { return name.substr(0, name.find(".so")); };
    for (const LoadedObject& object : loads.objects) {
        for (const std::string& soname : sonames) {
            if (object.name != soname && stem(object.name) == stem(soname)) return &object;
        }
    }
    return nullptr;
}

Problem never_loaded(const LoadedLibraries& loads, const ForcingRequest& request) {
    const bool is_one_file =
        base_name(request.path).find(".so") != std::string_view::npos && request.sonames.size() == 1;
    const bool audited =
        std::ranges::all_of(loads.settings, [](const auto& entry) { return entry.first.audited; });
    const std::string preload = "--env LD_PRELOAD=" + (is_one_file ? shell_quote(request.path) : "FILE");
    if (!unseen_ranks(loads).empty()) {
        return {.what = "the program was not seen, so it may have run without the forced " + request.path,
                .remedy = audited ? "" : "if the loader said that it found no such library, add " + preload};
    }
    std::string cause = "no process asked for " +
                        (request.sonames.size() == 1 ? request.sonames.front() : "any of their sonames");
    if (loads.stopped) cause += " before main, where --no-run stopped it";
    if (const LoadedObject* other = other_version_of(loads, request.sonames))
        cause += "\n" + other->name + " was loaded, from " + other->module.path;
    std::string remedy =
        "the program may need another soname, or contain the code itself: see readelf -d PROGRAM";
    if (!audited) {
        cause +=
            "\nwithout LD_AUDIT, a program that a script starts cannot be forced to load it if the loader finds "
            "no copy at all, or if the script resets LD_PRELOAD";
        remedy += "\nto load it from the start, add " + preload;
    }
    return {.what = is_one_file ? "the forced library " + request.path + " was never loaded"
                                : "the forced libraries in " + request.path + " were never loaded",
            .cause = cause,
            .remedy = remedy};
}

void judge_forcing(const LoadedLibraries& loads, Verdicts& verdicts) {
    if (loads.objects.empty() || !loads.damage.empty()) return;  // a lost record may have held the load
    std::set<std::string> loaded;
    for (const auto& [process, ranks] : loads.load_orders) {
        if (starter_of(loads, process) != nullptr) continue;
        for (const ObjectIndex index : process) loaded.insert(loads.objects[index].name);
    }
    const auto was_loaded = [&loaded](const std::string& soname) { return loaded.contains(soname); };
    for (const auto& [request, ranks] : ranks_by(loads, &LoaderRecord::forcing)) {
        if (std::ranges::any_of(request.sonames, was_loaded)) continue;
        verdicts.push_back({Kind::never_loaded, request.path, ranks, never_loaded(loads, request)});
    }
}

/// `entry` is spelled out, since the shell's own spelling may be one that only mpiprof expands.
Problem forwarding_note(const std::string& variable, const std::string& entry, const std::string& effect,
                        std::string cause) {
    return {
        .what = "forwarding " + variable + " made " + effect,
        .cause = std::move(cause),
        .remedy =
            "to get this from Open MPI alone, add -x " + variable + '=' + shell_quote(entry) + ":$" +
            variable +
            "\nMPICH has -genv for it, and srun --export; add --no-forward to profile the job without this forwarding"};
}

void judge_forwarding(const LoadedLibraries& loads, Verdicts& verdicts) {
    for (const auto& [copy, ranks] : ranks_by(loads, &LoaderRecord::without_forwarding)) {
        const LoadedObject* loaded = rival_of(loads, copy, ranks);
        if (loaded == nullptr) continue;
        const std::string cause =
            "without mpiprof, the same command would " +
            (copy.path.empty() ? "not have found " + copy.name : "have loaded " + copy.path);
        verdicts.push_back(
            {Kind::forwarded, copy.name, ranks,
             forwarding_note("LD_LIBRARY_PATH", std::filesystem::path{loaded->opened_as}.parent_path(),
                             name_ranks(loads, ranks) + " load " + loaded->module.path, cause)});
    }
    for (const auto& [entry, ranks] : ranks_by(loads, &LoaderRecord::added_preloads)) {
        Ranks loading;
        for (const LoadedObject& object : loads.objects) {
            if (object.found_by.rule != SearchRule::preload ||
                base_name(object.opened_as) != base_name(entry))
                continue;
            std::ranges::set_intersection(object.ranks, ranks, std::back_inserter(loading));
        }
        if (loading.empty()) continue;
        verdicts.push_back(
            {Kind::forwarded, std::string{base_name(entry)}, loading,
             forwarding_note("LD_PRELOAD", entry, name_ranks(loads, loading) + " load " + entry,
                             "without mpiprof, the same command would not have preloaded it")});
    }
}

void keep_matching(const LoadedLibraries& loads, const std::string& match, Verdicts& verdicts) {
    std::set<std::string> taken{""};
    for (const LoadedObject& object : loads.objects) {
        if (matches(object, match)) taken.insert(object.name);
    }
    std::erase_if(verdicts, [&](const LibraryVerdict& verdict) {
        return !taken.contains(verdict.name) && !matches({.name = verdict.name}, match);
    });
}

/// One wrong load often shows as all three of a disagreement, a copy passed over and a surprise.
void drop_repeats(Verdicts& verdicts) {
    std::map<std::string, Kind> most_serious;
    std::erase_if(verdicts, [&most_serious](const LibraryVerdict& verdict) {
        return verdict.kind <= Kind::unexpected &&
               most_serious.try_emplace(verdict.name, verdict.kind).first->second != verdict.kind;
    });
}

}  // namespace

std::vector<LibraryVerdict> judge_libraries(const LoadedLibraries& loads, const std::string& match) {
    Verdicts verdicts;
    for (const auto judge : {judge_failed_starts, judge_disagreements, judge_passed_over, judge_unexpected,
                             judge_damage, judge_unseen, judge_forcing, judge_shadowing, judge_forwarding}) {
        judge(loads, verdicts);
    }
    keep_matching(loads, match, verdicts);
    drop_repeats(verdicts);
    return verdicts;
}

}  // namespace mpiprof
