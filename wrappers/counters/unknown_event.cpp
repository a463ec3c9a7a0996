#include <algorithm>
#include <cctype>
#include <set>
#include <utility>

#include "wrappers/counters/cpu_catalogue.hpp"
#include "wrappers/counters/event.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

using LetterPairs = std::set<std::pair<int, int>>;

/// Vendors order the same words differently, as in INST_RETIRED and RETIRED_INSTRUCTIONS. The pairs of
/// neighbouring letters survive that, where an edit distance does not.
LetterPairs letter_pairs(std::string_view name) {
    LetterPairs pairs;
    int previous = 0;
    for (const char c : name) {
        const auto byte = static_cast<unsigned char>(c);
        const int letter = std::isalnum(byte) != 0 ? std::tolower(byte) : 0;
        pairs.emplace(std::exchange(previous, letter), letter);
    }
    pairs.emplace(previous, 0);
    return pairs;
}

double likeness(const LetterPairs& first, const LetterPairs& second) {
    const auto shared = std::ranges::count_if(first, [&](const auto& pair) { return second.contains(pair); });
    return 2 * static_cast<double>(shared) / static_cast<double>(first.size() + second.size());
}

void add_names_of_pmu(std::vector<std::string>& names, const std::string& pmu) {
    for (const CpuEvent& event : events_of_pmu(pmu)) names.push_back(event.name);
}

std::vector<std::string> names_on_this_host() {
    std::vector<std::string> names = list_pmu_events();
    for (const GenericEvent& event : generic_events()) names.push_back(event.name);
    for (const Pmu& pmu : known_pmus()) {
        if (pmu.is_present && pmu.is_core) add_names_of_pmu(names, pmu.name);
    }
    return names;
}

}  // namespace

std::vector<std::string> nearest_names(std::string_view name, std::span<const std::string> candidates) {
    constexpr std::size_t most_names = 4;
    constexpr double least_share_of_best = 0.7;
    const LetterPairs wanted = letter_pairs(name);
    std::set<std::pair<double, std::string>> by_distance;
    for (const std::string& candidate : candidates)
        by_distance.emplace(-likeness(wanted, letter_pairs(candidate)), candidate);
    std::vector<std::string> nearest;
    for (const auto& [distance, candidate] : by_distance) {
        if (nearest.size() == most_names || distance >= by_distance.begin()->first * least_share_of_best)
            break;
        nearest.push_back(candidate);
    }
    return nearest;
}

Problem unknown_event(std::string_view spec) {
    const std::size_t pmu_end = spec.find("::");
    const std::string pmu{spec.substr(0, pmu_end == std::string_view::npos ? 0 : pmu_end)};
    const std::string_view rest = spec.substr(pmu.empty() ? 0 : pmu_end + 2);
    const std::string_view name = rest.substr(0, rest.find(':'));

    std::vector<std::string> names;
    add_names_of_pmu(names, pmu);
    const bool is_of_pmu = !names.empty() && std::ranges::count(names, name) == 0;
    const std::vector<std::string> nearest = nearest_names(name, is_of_pmu ? names : names_on_this_host());
    Problem problem{.what = is_of_pmu ? pmu + " has no event " + shell_quote(name)
                                      : "this host has no event " + shell_quote(spec),
                    .cause = nearest.empty() ? "" : "the nearest names are " + join(nearest, ", "),
                    .remedy = is_of_pmu ? "`mpiprof events --pmu=" + pmu + "` lists its events"
                                        : "`mpiprof events`, run on that host, lists its events"};
    if (const auto missing = find_missing_catalogue())
        problem.remedy += '\n' + missing->what + ":\n" + missing->remedy;
    return problem;
}

}  // namespace mpiprof
