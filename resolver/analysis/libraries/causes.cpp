// Explains why ranks loaded one copy of a library, and not the one that the user probably meant.
#include <algorithm>
#include <iterator>

#include "resolver/analysis/libraries/checks.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

const LoaderRecord& setting_of(const LoadedLibraries& loads, RankNumber rank) {
    static const LoaderRecord none;
    for (const auto& [setting, ranks] : loads.settings) {
        if (std::ranges::binary_search(ranks, rank)) return setting;
    }
    return none;
}

std::string name_hosts(const LoadedLibraries& loads, const Ranks& ranks) {
    constexpr std::size_t longest = 60;
    const std::vector<std::string> hosts = hosts_of(loads, ranks);
    const std::string list = format_hosts(hosts);
    return hosts.empty() || list.size() > longest ? "their hosts" : list;
}

/// Why a search of LD_LIBRARY_PATH did not come to the folder of `wanted`; empty where it should have.
std::string why_not_searched(const LoaderRecord& setting, const LoadedObject& loaded,
                             const std::string& wanted) {
    const std::string folder = std::filesystem::path{wanted}.parent_path();
    if (search_reaches(loaded.library_path, wanted)) return "";
    if (search_reaches(setting.library_path, wanted))
        return "a script took " + folder + " out of LD_LIBRARY_PATH";
    if (search_reaches(join(setting.user_folders, ":"), wanted)) {
        return "with --no-forward, " + folder + " did not reach their LD_LIBRARY_PATH";
    }
    if (loaded.found_by.rule != SearchRule::ld_library_path) return "";
    return "their LD_LIBRARY_PATH, from the remote shell, the launcher's options or a script, contains " +
           std::filesystem::path{loaded.opened_as}.parent_path().string();
}

/// Where the other copy wins although `wanted` may well be there.
std::string why_outranked(const LoaderRecord& setting, const LoadedObject& loaded,
                          const std::string& wanted) {
    const FoundBy& found = loaded.found_by;
    const std::string probably = found.inferred ? "probably " : "";
    switch (found.rule) {
        case SearchRule::preload: return "LD_PRELOAD names that copy";
        case SearchRule::path: return probably + "it was asked for by its path, so no folder was searched";
        case SearchRule::rpath:
            return probably + "the " + describe_rule(found) + " chose it, which comes before LD_LIBRARY_PATH";
        default: break;
    }
    if (std::string cause = why_not_searched(setting, loaded, wanted); !cause.empty()) return cause;
    const bool was_there = std::ranges::count(setting.passed_over, wanted, &LibraryCopy::path) > 0;
    return was_there && found.rule == SearchRule::ld_library_path
               ? "its folder comes earlier in their LD_LIBRARY_PATH"
               : "";
}

}  // namespace

std::map<std::string, Ranks> missing_folders(const LoadedLibraries& loads, const Ranks& ranks) {
    std::map<std::string, Ranks> lacking;
    for (const auto& [setting, its_ranks] : loads.settings) {
        for (const std::string& folder : setting.missing_folders) {
            std::ranges::set_intersection(its_ranks, ranks, std::back_inserter(lacking[folder]));
        }
    }
    std::erase_if(lacking, [](const auto& entry) { return entry.second.empty(); });
    return lacking;
}

std::string describe_missing_folder(const LoadedLibraries& loads, const std::string& folder,
                                    const Ranks& ranks) {
    return folder + " does not exist on " + name_hosts(loads, ranks);
}

Problem explain_choice(const LoadedLibraries& loads, const LoadedObject& loaded, const Ranks& ranks,
                       const std::string& wanted) {
    const std::string option = "--lib " + shell_quote(wanted);
    const std::string copy_it =
        loaded.is_program ? "copy one build to every host"
                          : "copy it there, or add " + option + " to stop the job when this happens";
    if (wanted == loaded.opened_as || wanted == loaded.module.path) {
        return {.cause = "the file at that path is another one on " + name_hosts(loads, ranks),
                .remedy = copy_it};
    }
    for (const auto& [folder, lacking] : missing_folders(loads, ranks)) {
        if (search_reaches(folder, wanted))
            return {.cause = describe_missing_folder(loads, folder, lacking), .remedy = copy_it};
    }
    const std::string force_it = "add " + option + " to load that one on every rank";
    const std::string outranked = why_outranked(setting_of(loads, ranks.front()), loaded, wanted);
    if (!outranked.empty()) return {.cause = outranked, .remedy = force_it};
    if (search_reaches(loaded.library_path, wanted)) {
        return {.cause = wanted + " is missing or unusable on " + name_hosts(loads, ranks),
                .remedy = copy_it};
    }
    const std::string rule = describe_rule(loaded.found_by);
    return {.cause = rule.empty() ? "" : "the loader found it through " + rule, .remedy = force_it};
}

}  // namespace mpiprof
