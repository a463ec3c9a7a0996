// Finds forced libraries that have no effect, because an earlier object defines their functions.
#include <algorithm>
#include <set>
#include <unordered_set>

#include "resolver/analysis/libraries/checks.hpp"
#include "resolver/analysis/libraries/loaded_files.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// What an object offers to the loader, and asks of it.
struct DynamicNames {
    std::shared_ptr<const ElfFile> file;  ///< keeps the names alive
    std::unordered_set<std::string_view> defined;
    std::vector<std::string_view> own_functions;  ///< not weak: any library may hold a copy of a template
    std::unordered_set<std::string_view> imported;
    std::vector<std::string> needed;
};

DynamicNames read_dynamic_names(const LoadedObject& object) {
    DynamicNames names{.file = open_loaded_file(object)};
    // The loader itself is loaded first, but searched last.
    if (!names.file || object.name.starts_with("ld-linux")) return names;
    names.needed = names.file->dynamic_info().needed;
    for (const ElfSymbol& symbol : names.file->dynamic_symbols()) {
        if (symbol.binding == ElfSymbol::Binding::local || symbol.name == "_init" || symbol.name == "_fini")
            continue;
        (symbol.section == 0 ? names.imported : names.defined).insert(symbol.name);
        if (symbol.section != 0 && symbol.is_function && symbol.binding == ElfSymbol::Binding::global)
            names.own_functions.push_back(symbol.name);
    }
    return names;
}

struct Shadow {
    std::set<std::string_view> functions;
    std::set<RankNumber> ranks;
};

class ShadowSearch {
public:
    explicit ShadowSearch(const LoadedLibraries& loads) : loads_{loads} {}

    void add_process(std::span<const ObjectIndex> order, const Ranks& ranks) {
        for (std::size_t place = 0; place < order.size(); ++place) {
            if (!is_forced(order[place])) continue;
            for (const std::string_view function : names_of(order[place]).own_functions) {
                const std::optional<ObjectIndex> winner = answering_instead(function, order, place);
                if (!winner || is_forced(*winner)) continue;
                Shadow& shadow = shadows[{order[place], *winner}];
                shadow.functions.insert(function);
                shadow.ranks.insert(ranks.begin(), ranks.end());
            }
        }
    }

    /// By the forced library, and the object that answers in its place.
    std::map<std::pair<ObjectIndex, ObjectIndex>, Shadow> shadows;

private:
    bool is_forced(ObjectIndex index) const {
        return loads_.objects[index].found_by.rule == SearchRule::forced;
    }

    const DynamicNames& names_of(ObjectIndex index) {
        const auto [entry, is_new] = names_.try_emplace(index);
        if (is_new) entry->second = read_dynamic_names(loads_.objects[index]);
        return entry->second;
    }

    /// The loader takes the first definition. One in a plug-in counts only for those that need the plug-in.
    bool is_answered_by(ObjectIndex earlier, std::string_view function, std::span<const ObjectIndex> order) {
        const LoadedObject& object = loads_.objects[earlier];
        if (!names_of(earlier).defined.contains(function)) return false;
        return object.is_program || std::ranges::any_of(order, [&](ObjectIndex caller) {
                   const DynamicNames& names = names_of(caller);
                   return names.imported.contains(function) &&
                          (!object.dlopened || std::ranges::count(names.needed, object.name) > 0);
               });
    }

    std::optional<ObjectIndex> answering_instead(std::string_view function,
                                                 std::span<const ObjectIndex> order, std::size_t place) {
        for (const ObjectIndex earlier : order.first(place)) {
            if (is_answered_by(earlier, function, order)) return earlier;
        }
        return std::nullopt;
    }

    const LoadedLibraries& loads_;
    std::map<ObjectIndex, DynamicNames> names_;
};

Problem describe_shadow(const LoadedObject& forced, const LoadedObject& winner, const Shadow& shadow,
                        const std::string& ranks) {
    const std::string first{*shadow.functions.begin()};
    const std::size_t others = shadow.functions.size() - 1;
    return {.what = "on " + ranks + ", calls of " + first +
                    (others > 0 ? " and " + count_of(others, "other function") : "") + " go to " +
                    winner.module.path + ", not to the forced " + forced.module.path,
            .cause = "both define " + first + ", and the loader takes the one that it loaded first",
            .remedy = winner.is_program
                          ? "link the program without its own copy of that code"
                          : "to put yours first, add --env LD_PRELOAD=" + shell_quote(forced.module.path)};
}

}  // namespace

void judge_shadowing(const LoadedLibraries& loads, std::vector<LibraryVerdict>& verdicts) {
    ShadowSearch search{loads};
    for (const auto& [order, ranks] : loads.load_orders) search.add_process(order, ranks);
    for (const auto& [pair, shadow] : search.shadows) {
        const LoadedObject& forced = loads.objects[pair.first];
        const Ranks ranks{shadow.ranks.begin(), shadow.ranks.end()};
        verdicts.push_back(
            {LibraryVerdict::Kind::shadowed, forced.name, ranks,
             describe_shadow(forced, loads.objects[pair.second], shadow, name_ranks(loads, ranks))});
    }
}

}  // namespace mpiprof
