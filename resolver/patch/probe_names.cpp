#include "resolver/patch/probe_names.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "resolver/elf/debug_info.hpp"
#include "resolver/match/code_match.hpp"
#include "resolver/symbols/names.hpp"
#include "resolver/symbols/symbol_table.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

bool fits_glob(const std::string& glob, std::string_view name) {
    return glob == name || fnmatch(glob.c_str(), std::string{name}.c_str(), 0) == 0;
}

/// "ns::solve" of "void ns::solve<3>(int) const"
std::string bare_name(std::string_view name) {
    std::string bare;
    int depth = 0;
    for (const char letter : name.substr(0, name.rfind('(') > 0 ? name.rfind('(') : name.size())) {
        if (letter == '<') ++depth;
        if (depth == 0) bare += letter;
        if (letter == '>' && depth > 0) --depth;
    }
    return bare.substr(bare.rfind(' ') + 1);
}

/// All that a user may call a function: its symbol, its name with or without its scope and its parameters,
/// and a name of Fortran without the underscore.
std::vector<std::string> spellings_of(std::string_view symbol) {
    const std::string name = function_name(symbol);
    std::vector<std::string> spellings{name, std::string{symbol}, bare_name(name)};
    if (const std::size_t scope = spellings.back().rfind("::"); scope != std::string::npos)
        spellings.push_back(spellings.back().substr(scope + 2));
    if (name.ends_with('_')) spellings.push_back(name.substr(0, name.size() - 1));
    return spellings;
}

class WishList {
public:
    WishList(const PatchWishes& wishes, const ElfFile& file) : wishes_{wishes.probes} {
        const std::string soname = file.dynamic_info().soname;
        std::erase_if(wishes_, [&](const std::string& wish) {
            const std::size_t mark = wish.find('@');
            const std::string library = mark != std::string::npos ? wish.substr(mark + 1) : "*";
            return !fits_glob(library, base_name(file.path())) && !fits_glob(library, soname) &&
                   !fits_glob(library + ".so*", base_name(file.path()));
        });
    }

    bool empty() const { return wishes_.empty(); }

    bool asks_for(std::string_view symbol) {
        const std::vector<std::string> spellings = spellings_of(symbol);
        bool does = false;
        for (const std::string& wish : wishes_) {
            const std::string glob = wish.substr(0, wish.find('@'));
            if (std::ranges::none_of(spellings,
                                     [&](const std::string& name) { return fits_glob(glob, name); }))
                continue;
            fulfilled_.insert(wish);
            does = true;
        }
        if (!does) others_.push_back(spellings[2]);
        return does;
    }

    /// Whether a function that has no symbol could still be meant.
    bool is_open() const {
        return std::ranges::any_of(wishes_, [&](const std::string& wish) {
            return !fulfilled_.contains(wish) || wish.find_first_of("*?[") < wish.find('@');
        });
    }

    void add_outcome(ModulePlan& plan) const {
        plan.fulfilled.assign(fulfilled_.begin(), fulfilled_.end());
        for (const std::string& wish : wishes_) {
            if (!fulfilled_.contains(wish))
                std::ranges::copy(names_near(wish, others_), std::back_inserter(plan.near_names));
        }
    }

private:
    std::vector<std::string> wishes_;
    std::set<std::string> fulfilled_;
    std::vector<std::string> others_;
};

/// The rarely run part of a function is entered by a jump, and the rest of a split one by its first part.
bool is_piece(std::string_view symbol) {
    return symbol.find(".cold") != std::string_view::npos || symbol.find(".part.") != std::string_view::npos;
}

using FunctionsByEntry = std::map<ElfAddress, WishedFunction>;

void add_symbols(FunctionsByEntry& found, WishList& wishes, const std::vector<ElfSymbol>& table,
                 std::map<ElfAddress, ElfSymbol>& chosen) {
    std::string_view source_file;
    for (const ElfSymbol& symbol : table) {
        if (symbol.is_file) source_file = symbol.name;
        const std::string_view name = symbol.name.substr(0, symbol.name.find('@'));
        if (!symbol.is_function || symbol.section == 0 || is_piece(name) || !wishes.asks_for(name)) continue;
        const auto [known, is_new] = chosen.try_emplace(symbol.address, symbol);
        if (!is_new && !is_preferred_alias(symbol, known->second)) continue;
        known->second = symbol;
        const bool is_static = symbol.binding == ElfSymbol::Binding::local;
        found[symbol.address] = {range_from(symbol.address, symbol.size),
                                 std::string{name},
                                 symbol.is_resolver,
                                 {function_name(name), std::string{is_static ? source_file : ""}}};
    }
}

void add_inlined_copies(std::vector<WishedFunction>& functions, WishList& wishes, const ModuleFiles& files) {
    std::map<std::string, std::uint32_t> copies;
    for (const auto& [symbol, count] : DebugInfo{files.debug, files.supplement}.inlined_copies()) {
        if (wishes.asks_for(symbol)) copies[function_name(symbol)] += count;
    }
    for (WishedFunction& function : functions) {
        const auto found = copies.find(function.probe.name);
        if (found != copies.end()) function.probe.inlined_copies = found->second;
    }
    for (const WishedFunction& function : functions) copies.erase(function.probe.name);
    for (const auto& [name, count] : copies)
        functions.push_back({.probe = {.name = name, .inlined_copies = count}});
}

}  // namespace

std::vector<WishedFunction> find_wished_functions(ModulePlan& plan, const PatchWishes& all_wishes,
                                                  const ModuleFiles& files, const SymbolSearch& search) {
    const ElfFile& file = *files.code;
    WishList wishes{all_wishes, file};
    if (wishes.empty()) return {};
    FunctionsByEntry found;
    std::map<ElfAddress, ElfSymbol> chosen;
    const std::vector<ElfSymbol> table = files.debug ? files.debug->symbols() : file.symbols();
    add_symbols(found, wishes, file.dynamic_symbols(), chosen);
    add_symbols(found, wishes, table, chosen);
    if (table.empty() && search.match && wishes.is_open()) {
        for (const MatchedFunction& function : match_code(files, search).functions) {
            if (is_piece(function.name) || !wishes.asks_for(function.name)) continue;
            found.try_emplace(
                function.range.begin,
                WishedFunction{
                    function.range, function.name, false, {function_name(function.name), "", true}});
        }
    }

    std::vector<WishedFunction> functions;
    for (auto& [entry, function] : found) functions.push_back(std::move(function));
    // The walk through all of a system library's debug information would delay every job.
    const bool is_users = files.debug && files.debug->path() == file.path();
    if (files.debug && files.debug->has_dwarf() && (is_users || !functions.empty()))
        add_inlined_copies(functions, wishes, files);
    wishes.add_outcome(plan);
    return functions;
}

}  // namespace mpiprof
