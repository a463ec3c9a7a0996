#include "resolver/analysis/costs/function_pairs.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <tuple>

#include "resolver/report/wording.hpp"
#include "resolver/symbols/names.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

struct PairedFunction {
    const Function& function;
    const Module& module;
    std::string path;  ///< of its source file
    std::size_t side;
    FunctionKey key{function.name};
};
using Namesakes = std::vector<PairedFunction*>;

/// Whether its name says no more than the linker's, as in a run of mpiprof 0.1 or a build without -g.
bool has_bare_name(const Function& function) {
    return function.named_by == NamedBy::address || function.name == function_name(function.symbol);
}

/// Functions that are one by some other sign than their names take the one telling name among them.
void share_name(const Namesakes& same) {
    if (same.front()->side == same.back()->side) return;
    const auto has_other_name = [&](const PairedFunction* one) {
        return one->key.name != same.front()->key.name;
    };
    if (std::ranges::none_of(same, has_other_name)) return;
    std::array<std::set<std::string>, 2> names;
    std::array<bool, 2> is_bare{true, true};
    for (const PairedFunction* const one : same) {
        names[one->side].insert(one->key.name);
        is_bare[one->side] = is_bare[one->side] && has_bare_name(one->function);
    }
    if (names[0].size() != 1 || names[1].size() != 1 || !(is_bare[0] || is_bare[1])) return;
    const bool second_tells = !is_bare[1] || same.front()->function.named_by == NamedBy::address;
    for (PairedFunction* const one : same) one->key.name = *names[second_tells ? 1 : 0].begin();
}

/// `MAIN__` is `weather` where the other profile knows that.
void share_names(std::span<PairedFunction> all) {
    std::map<std::tuple<std::string_view, std::string_view, std::optional<ElfAddress>>, Namesakes> groups;
    for (PairedFunction& one : all) {
        const std::string_view symbol = without_compiler_suffix(one.function.symbol);
        if (!symbol.empty()) groups[{symbol, "", std::nullopt}].push_back(&one);
        if (!symbol.empty() && !one.path.empty())
            groups[{symbol, base_name(one.path), std::nullopt}].push_back(&one);
        if (!one.module.build_id.empty() && one.function.entry)
            groups[{"", one.module.build_id, one.function.entry}].push_back(&one);
    }
    for (const auto& [sign, same] : groups) share_name(same);
}

/// The others are paired by name alone, so a renamed program still compares.
bool lie_in_several_libraries(const Namesakes& namesakes) {
    std::array<std::set<std::string>, 2> libraries;
    for (const PairedFunction* const one : namesakes) libraries[one->side].insert(library_stem(one->module));
    return libraries[0].size() > 1 || libraries[1].size() > 1;
}

/// Its last `depth` parts, since two builds seldom lie in one folder.
std::string_view path_end(std::string_view path, std::size_t depth) {
    if (depth == 0) return "";
    for (std::size_t start = path.size(); start > 0; --start) {
        if (path[start - 1] == '/' && --depth == 0) return path.substr(start);
    }
    return path;
}

/// How many parts of their files' paths tell them apart; 0 where they need or have none. A header's function
/// is one, by whichever path it was included.
std::size_t telling_depth(const Namesakes& namesakes) {
    constexpr std::size_t most_parts = 4;
    const auto lacks_files = [&](std::size_t side) {
        const auto is_here = [&](const PairedFunction* one) { return one->side == side; };
        return std::ranges::any_of(namesakes, is_here) &&
               std::ranges::none_of(namesakes,
                                    [&](const auto* one) { return is_here(one) && !one->path.empty(); });
    };
    if (lacks_files(0) || lacks_files(1)) return 0;
    std::size_t depth = 0;
    for (const PairedFunction* const one : namesakes) {
        if (one->function.shares_name) depth = std::max<std::size_t>(depth, 1);
        for (const PairedFunction* const other : namesakes) {
            const bool is_one = one->path == other->path || (base_name(one->path) == base_name(other->path) &&
                                                             one->function.line == other->function.line);
            if (is_one || one->side != other->side) continue;
            while (depth < most_parts && path_end(one->path, depth) == path_end(other->path, depth)) ++depth;
        }
    }
    return depth;
}

std::map<FunctionKey, Namesakes> by_key(std::span<PairedFunction> all) {
    std::map<FunctionKey, Namesakes> groups;
    for (PairedFunction& one : all) groups[one.key].push_back(&one);
    return groups;
}

}  // namespace

std::string library_stem(const Module& module) {
    const std::string_view file = base_name(module.path);
    return std::string{file.substr(0, file.find(".so"))};
}

std::array<std::vector<FunctionKey>, 2> pair_functions(const std::array<ListedFunctions, 2>& profiles) {
    std::vector<PairedFunction> all;
    for (std::size_t side = 0; side < profiles.size(); ++side) {
        const auto& [profile, symbols, functions] = profiles[side];
        for (const FunctionId id : functions) {
            const Function& function = symbols.functions[id];
            all.push_back(
                {function, profile.modules[function.module], source_path(symbols, function.file), side});
        }
    }
    share_names(all);
    for (const auto& [key, namesakes] : by_key(all)) {
        if (!lie_in_several_libraries(namesakes)) continue;
        for (PairedFunction* const one : namesakes) one->key.library = library_stem(one->module);
    }
    for (const auto& [key, namesakes] : by_key(all)) {
        const std::size_t depth = telling_depth(namesakes);
        for (PairedFunction* const one : namesakes) one->key.source = path_end(one->path, depth);
    }
    std::array<std::vector<FunctionKey>, 2> keys;
    for (PairedFunction& one : all) keys[one.side].push_back(std::move(one.key));
    return keys;
}

}  // namespace mpiprof
