#include "resolver/patch/probe_names.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "resolver/elf/debug_info.hpp"
#include "resolver/match/code_match.hpp"
#include "resolver/patch/spellings.hpp"
#include "resolver/symbols/names.hpp"
#include "resolver/symbols/source_names.hpp"
#include "resolver/symbols/symbol_table.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

bool fits_glob(const std::string& glob, std::string_view name) {
    return glob == name || fnmatch(glob.c_str(), std::string{name}.c_str(), 0) == 0;
}

/// What a report calls the functions of a file.
class ReportedNames {
public:
    ReportedNames(const ModuleFiles& files, const SymbolSearch& search) : files_{files}, search_{search} {}

    std::string of(std::string_view symbol, ElfAddress entry) {
        if (!needs_more_than_symbol(without_compiler_suffix(symbol))) return function_name(symbol);
        if (!symbolizer_) names_.emplace(symbolizer_.emplace(files_, search_));
        const NamedPlace place = symbolizer_->look_up_exactly({&entry, 1}).front();
        return names_ && place.entry == entry && !place.whole_symbol.empty() ? names_->of(place)
                                                                             : function_name(symbol);
    }

private:
    const ModuleFiles& files_;
    const SymbolSearch& search_;
    std::optional<FileSymbolizer> symbolizer_;
    std::optional<SourceNames> names_;
};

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

    bool asks_for(std::string_view symbol, const std::string& name) {
        const std::vector<std::string> spellings = spellings_of(symbol, name);
        bool does = false;
        for (const std::string& wish : wishes_) {
            const std::string glob = wish.substr(0, wish.find('@'));
            if (std::ranges::none_of(spellings, [&](const std::string& one) { return fits_glob(glob, one); }))
                continue;
            fulfilled_.insert(wish);
            does = true;
        }
        if (!does) others_.push_back(spellings.front());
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

/// The rarely run part of a function is entered by a jump.
bool is_cold_piece(std::string_view symbol) {
    return symbol.find(".cold") != std::string_view::npos;
}

/// GCC splits a function behind its early returns, to inline only those. The rest is called on its own.
WishedFunction wished_function(AddressRange range, std::string_view symbol, const std::string& name) {
    WishedFunction function{.range = range, .symbol = std::string{symbol}, .probe = {name}};
    if (symbol.find(".part.") != std::string_view::npos) {
        function.probe.name += " [main part]";
        function.caveat =
            "the compiler has split it off; these are the calls that did not return early, inlined or not";
    }
    return function;
}

using FunctionsByEntry = std::map<ElfAddress, WishedFunction>;

void add_symbols(FunctionsByEntry& found, WishList& wishes, ReportedNames& names,
                 const std::vector<ElfSymbol>& table, std::map<ElfAddress, ElfSymbol>& chosen) {
    std::string_view source_file;
    for (const ElfSymbol& symbol : table) {
        if (symbol.is_file) source_file = symbol.name;
        const std::string_view plain = symbol.name.substr(0, symbol.name.find('@'));
        if (!symbol.is_function || symbol.section == 0 || is_cold_piece(plain)) continue;
        const std::string name = names.of(plain, symbol.address);
        if (!wishes.asks_for(plain, name)) continue;
        const auto [known, is_new] = chosen.try_emplace(symbol.address, symbol);
        if (!is_new && !is_preferred_alias(symbol, known->second)) continue;
        known->second = symbol;
        WishedFunction& function = found[symbol.address] =
            wished_function(range_from(symbol.address, symbol.size), plain, name);
        function.is_resolver = symbol.is_resolver;
        if (symbol.binding == ElfSymbol::Binding::local) function.probe.source_file = source_file;
    }
}

/// Compilers and linkers merge functions whose code is equal. Names such as write and __write are no news.
void note_merged_functions(FunctionsByEntry& found, const std::vector<ElfSymbol>& table) {
    for (const ElfSymbol& symbol : table) {
        const auto function = symbol.is_function ? found.find(symbol.address) : found.end();
        if (function == found.end() || !function->second.caveat.empty()) continue;
        const std::string own = function_name(function->second.symbol);
        const std::string other = function_name(symbol.name.substr(0, symbol.name.find('@')));
        if (other != own && !other.starts_with('_') && !own.starts_with('_') && other != 'P' + own)
            function->second.caveat = "it shares its code with " + other + ", whose calls are counted too";
    }
}

void add_inlined_copies(std::vector<WishedFunction>& functions, WishList& wishes, const ModuleFiles& files) {
    std::map<std::string, std::uint32_t> copies;
    for (const auto& [symbol, count] : DebugInfo{files.debug, files.supplement}.inlined_copies()) {
        const std::string name = function_name(symbol);
        if (wishes.asks_for(symbol, name)) copies[name] += count;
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
    ReportedNames names{files, search};
    add_symbols(found, wishes, names, file.dynamic_symbols(), chosen);
    add_symbols(found, wishes, names, table, chosen);
    note_merged_functions(found, table.empty() ? file.dynamic_symbols() : table);
    if (table.empty() && search.match && wishes.is_open()) {
        for (const MatchedFunction& function : match_code(files, search).functions) {
            const std::string name = function_name(function.name);
            if (is_cold_piece(function.name) || !wishes.asks_for(function.name, name)) continue;
            WishedFunction matched = wished_function(function.range, function.name, name);
            matched.probe.is_code_match = true;
            found.try_emplace(function.range.begin, std::move(matched));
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
