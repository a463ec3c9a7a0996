// Picks one function by what the user calls it, and finds the cost at each of its locations.
#include <algorithm>
#include <array>

#include "resolver/analysis/costs/annotation.hpp"
#include "resolver/symbols/names.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t most_candidates = 15;

/// Without its parameters. An OpenMP region keeps its number, so that it is not taken for its function.
std::string bare_name(std::string_view name) {
    const std::string_view region = name.substr(std::min(name.rfind(" [OpenMP "), name.size()));
    name.remove_suffix(region.size());
    const std::size_t scope = name.rfind("(anonymous namespace)");
    return std::string{name.substr(0, name.find('(', scope == std::string_view::npos ? 0 : scope + 1))}
        .append(region);
}

/// What the user typed, which may be a linker's name.
struct TypedName {
    std::string_view text;
    std::string as_function = function_name(text);
};

/// The spellings that tell functions of one name apart, the more readable first.
std::array<std::string, 3> spellings(const Profile& profile, const Function& function) {
    const std::string in_module =
        function.name + '@' + std::string{base_name(profile.modules[function.module].path)};
    const std::string place =
        function.entry ? format_hex(value(*function.entry)) : std::to_string(function.line);
    return {function.name, in_module, in_module + '@' + place};
}

/// From 1 for any part of the name to 6 for all of it; 0 where it does not fit.
int closeness(const Profile& profile, const Function& function, const TypedName& typed) {
    const std::string_view wanted = typed.text;
    if (wanted.find('@') != std::string_view::npos &&
        std::ranges::count(spellings(profile, function), wanted) > 0)
        return 6;
    if (function.name == wanted) return 6;
    if (!wanted.empty() && without_piece_suffix(function.symbol) == without_piece_suffix(wanted)) return 5;
    if (function.name == typed.as_function) return 4;
    const std::string bare = bare_name(function.name);
    if (bare == wanted) return 3;
    if (bare.ends_with("::" + std::string{wanted}) || bare.ends_with(' ' + std::string{wanted})) return 2;
    return function.name.find(wanted) != std::string::npos ? 1 : 0;
}

Error ambiguous_function(const Profile& profile, const Symbols& symbols, std::string_view wanted,
                         const std::vector<FunctionId>& fitting) {
    std::vector<std::array<std::string, 3>> all;
    for (const FunctionId id : fitting) all.push_back(spellings(profile, symbols.functions[id]));
    std::string list = "name one of them:";
    for (const auto& own : std::span{all}.first(std::min(all.size(), most_candidates))) {
        std::size_t level = 0;
        const auto spelled_alike = [&](const auto& other) { return other[level] == own[level]; };
        while (level + 1 < own.size() && std::ranges::count_if(all, spelled_alike) > 1) ++level;
        list += "\n  " + shell_quote(own[level]);
    }
    return usage_error("'" + std::string{wanted} + "' fits " + count_of(all.size(), "function"),
                       list + (all.size() > most_candidates ? "\n  ..." : ""));
}

Error unknown_function(const Symbols& symbols, std::string_view wanted) {
    std::vector<std::string> names;
    for (const Function& function : symbols.functions) names.emplace_back(bare_name(function.name));
    const auto meant = nearest_word(wanted, names);
    return usage_error(
        "no function in this profile is called '" + std::string{wanted} + "'",
        meant ? "did you mean " + *meant + "?" : "mpiprof report --top=0 lists those that have cost");
}

/// Each calling location of the stack once, however deep the recursion.
void charge_callers(const Profile& profile, const StackCost& entry, Table<Location, LocationCost>& costs) {
    std::vector<LocationId> charged;
    for (StackId above = profile.stacks[entry.stack].caller; above; above = profile.stacks[above].caller) {
        const LocationId site = profile.stacks[above].location;
        if (!site || !costs[site].location || std::ranges::count(charged, site) > 0) continue;
        charged.push_back(site);
        costs[site].called += entry.cost;
    }
}

}  // namespace

FunctionId choose_function(const Profile& profile, const Symbols& symbols, std::string_view wanted) {
    std::vector<FunctionId> fitting;
    const TypedName typed{wanted};
    int best = 1;
    for (const FunctionId id : symbols.functions.ids()) {
        const int fit = closeness(profile, symbols.functions[id], typed);
        if (fit > best) fitting.clear();
        if (fit >= best) fitting.push_back(id);
        best = std::max(best, fit);
    }
    if (fitting.empty()) throw unknown_function(symbols, wanted);
    if (fitting.size() > 1) throw ambiguous_function(profile, symbols, wanted, fitting);
    return fitting.front();
}

std::vector<LocationCost> costs_within(const Profile& profile, const Symbols& symbols, const Summary& summary,
                                       FunctionId function) {
    Table<Location, LocationCost> costs(profile.locations.size());
    for (const LocationId id : costs.ids()) {
        if (std::ranges::count(symbols.locations[id].frames, function, &Frame::function) > 0)
            costs[id].location = id;
    }
    for (const RankCost& rank : summary.ranks) {
        for (const Stream& stream : profile.costs.get(rank.rank)) {
            for (const StackCost& entry : stream.stacks) {
                if (entry.metric != summary.metric) continue;
                costs[profile.stacks[entry.stack].location].self += entry.cost;
                charge_callers(profile, entry, costs);
            }
            for (const ArcCost& arc : stream.arcs)
                costs[arc.call_site].called += arc.metric == summary.metric ? arc.inclusive : 0;
        }
    }
    std::vector<LocationCost> within;
    for (const LocationCost& cost : costs) {
        if (cost.location && (cost.self != 0 || cost.called != 0)) within.push_back(cost);
    }
    return within;
}

}  // namespace mpiprof
