#include "resolver/symbols/symbol_table.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include "resolver/symbols/names.hpp"

namespace mpiprof {
namespace {

struct ListedSymbol {
    const ElfSymbol& symbol;
    std::string_view source_file;
    ElfAddress section_end{};
    std::uint32_t unit = 0;  ///< tells static functions of one name apart; 0 for the others
    bool among_locals = false;
};

bool names_code(const ElfSymbol& symbol, const ElfFile& file) {
    if (symbol.is_data || symbol.name.empty() || symbol.section >= file.sections().size()) return false;
    // ARM's $x and $d, compilers' .L labels and Red Hat's notes mark places, not functions.
    const std::string_view name = symbol.name;
    const bool is_marker =
        !symbol.is_function && (name[0] == '$' || name.starts_with(".L") || name.starts_with(".annobin"));
    const ElfSection& section = file.sections()[symbol.section];
    return !is_marker && section.executable && value(symbol.address) - value(section.address) < section.size;
}

void list_code_symbols(const ElfFile& file, const std::vector<ElfSymbol>& table,
                       std::vector<ListedSymbol>& list) {
    const auto is_local = [](const ElfSymbol& symbol) { return symbol.binding == ElfSymbol::Binding::local; };
    const bool has_locals = std::ranges::any_of(
        table, [&](const ElfSymbol& symbol) { return symbol.is_function && is_local(symbol); });
    list.reserve(list.size() + table.size());
    std::string_view source_file;
    std::uint32_t units = 0;
    for (const ElfSymbol& symbol : table) {
        if (symbol.is_file) source_file = symbol.name;
        if (symbol.is_file) ++units;
        if (!names_code(symbol, file)) continue;
        const ElfSection& section = file.sections()[symbol.section];
        // GNU ld lists hidden functions under a file without a name.
        const bool is_static = is_local(symbol) && !source_file.empty();
        list.push_back({symbol, is_static ? source_file : "",
                        ElfAddress{value(section.address) + section.size}, is_static ? units : 0,
                        has_locals});
    }
}

std::string_view without_version(std::string_view name) {
    return name.starts_with("..@") ? name : name.substr(0, name.find('@', 1));  // but for NASM's labels
}

/// Where the functions that were split into pieces begin.
class WholeFunctions {
public:
    explicit WholeFunctions(std::span<const ListedSymbol> list) {
        for (const ListedSymbol& listed : list) {
            const std::string_view whole = without_piece_suffix(listed.symbol.name);
            if (whole.size() != listed.symbol.name.size()) by_name_.try_emplace(whole);
        }
        if (by_name_.empty()) return;
        // Where only copies are left of a function, the first that can be entered represents it.
        for (const ListedSymbol& listed : list) {
            const std::string_view name = without_version(listed.symbol.name);
            const auto family = by_name_.find(without_piece_suffix(name));
            if (family == by_name_.end()) continue;
            const Start start{name.size() != family->first.size(),
                              name.find(".cold") != std::string_view::npos, listed.symbol.address};
            Start& best = family->second.try_emplace(listed.unit, start).first->second;
            best = std::min(best, start);
        }
    }

    ElfAddress entry_of(const ListedSymbol& listed) const {
        if (by_name_.empty()) return listed.symbol.address;
        const std::string_view whole = without_piece_suffix(listed.symbol.name);
        const auto family = whole.size() == listed.symbol.name.size() ? by_name_.end() : by_name_.find(whole);
        if (family == by_name_.end()) return listed.symbol.address;
        const auto own = family->second.find(listed.unit);
        if (own == family->second.end()) return listed.symbol.address;
        const auto global = family->second.find(0);
        return (own->second.is_piece && global != family->second.end() ? global : own)->second.address;
    }

private:
    struct Start {
        bool is_piece;
        bool is_cold;
        ElfAddress address;

        auto operator<=>(const Start&) const = default;
    };

    std::unordered_map<std::string_view, std::map<std::uint32_t, Start>> by_name_;
};

/// One symbol for a group of aliases.
CodeSymbol merge_aliases(std::span<const ListedSymbol> aliases, const WholeFunctions& wholes) {
    const ListedSymbol& best = *std::ranges::min_element(
        aliases, is_preferred_alias,
        [](const ListedSymbol& listed) -> const ElfSymbol& { return listed.symbol; });
    CodeSymbol merged{.range = {best.symbol.address, best.section_end},
                      .name = without_version(best.symbol.name),
                      .entry = wholes.entry_of(best),
                      .source_file = best.source_file};
    if (best.symbol.size != 0) {
        const std::uint64_t size = std::min(best.symbol.size, merged.range.size());
        merged.range.end = ElfAddress{value(merged.range.begin) + size};
    } else {
        const bool is_complete = std::ranges::any_of(aliases, &ListedSymbol::among_locals);
        merged.extent = is_complete ? CodeSymbol::Extent::up_to_next : CodeSymbol::Extent::unknown;
    }
    return merged;
}

/// By address. Among equal aliases the first wins: that is the last of .symtab, as in llvm-symbolizer, or the
/// shortest of .dynsym, whose order means nothing. The first `in_full_table` are from .symtab.
std::vector<ListedSymbol> in_order_of_choice(const std::vector<ListedSymbol>& list,
                                             std::size_t in_full_table) {
    struct Key {
        ElfAddress address;
        std::uint32_t rank;
        std::uint32_t index;
    };
    std::vector<Key> keys;
    keys.reserve(list.size());
    for (std::uint32_t index = 0; index < list.size(); ++index) {
        const ElfSymbol& symbol = list[index].symbol;
        const std::size_t rank =
            index < in_full_table ? in_full_table - 1 - index : in_full_table + symbol.name.size();
        keys.push_back({symbol.address, static_cast<std::uint32_t>(rank), index});
    }
    std::ranges::sort(keys, [](const Key& one, const Key& other) {
        if (one.address != other.address) return one.address < other.address;
        return one.rank != other.rank ? one.rank < other.rank : one.index < other.index;
    });
    std::vector<ListedSymbol> sorted;
    sorted.reserve(list.size());
    for (const Key& key : keys) sorted.push_back(list[key.index]);
    return sorted;
}

/// None where all are needed: a piece such as solve.cold belongs to its function, wherever that lies.
std::optional<std::vector<ElfSymbol>> exports_enough_for(const ElfFile& code,
                                                         std::span<const ElfAddress> addresses) {
    if (addresses.empty()) return std::nullopt;
    std::vector<ElfSymbol> near = code.exported_code_near(addresses);
    const auto is_piece = [](const ElfSymbol& symbol) {
        return without_piece_suffix(symbol.name).size() != symbol.name.size();
    };
    if (std::ranges::any_of(near, is_piece)) return std::nullopt;
    return near;
}

}  // namespace

SymbolTable::SymbolTable(std::vector<CodeSymbol> symbols) : symbols_{std::move(symbols)} {
    const auto start = [](const CodeSymbol& symbol) { return symbol.range.begin; };
    if (!std::ranges::is_sorted(symbols_, {}, start)) std::ranges::stable_sort(symbols_, {}, start);
    const auto together = [&](const CodeSymbol& one, const CodeSymbol& other) {
        return start(one) == start(other);
    };
    symbols_.erase(std::unique(symbols_.begin(), symbols_.end(), together), symbols_.end());

    enclosing_.reserve(symbols_.size());
    std::vector<std::uint32_t> open;
    for (std::uint32_t index = 0; index < symbols_.size(); ++index) {
        AddressRange& range = symbols_[index].range;
        if (symbols_[index].extent != CodeSymbol::Extent::stated && index + 1 < symbols_.size()) {
            range.end = std::min(range.end, symbols_[index + 1].range.begin);
        }
        while (!open.empty() && symbols_[open.back()].range.end <= range.begin) open.pop_back();
        enclosing_.push_back(open.empty() ? index : open.back());
        open.push_back(index);
    }
}

std::size_t SymbolTable::count_up_to(ElfAddress address) const {
    const auto start = [](const CodeSymbol& symbol) { return symbol.range.begin; };
    return static_cast<std::size_t>(std::ranges::upper_bound(symbols_, address, {}, start) -
                                    symbols_.begin());
}

std::optional<ElfAddress> SymbolTable::next_start(ElfAddress address) const {
    const std::size_t next = count_up_to(address);
    return next < symbols_.size() ? std::optional{symbols_[next].range.begin} : std::nullopt;
}

const CodeSymbol* SymbolTable::find(ElfAddress address) const {
    const std::size_t count = count_up_to(address);
    if (count == 0) return nullptr;
    for (std::size_t index = count - 1;; index = enclosing_[index]) {
        const CodeSymbol& symbol = symbols_[index];
        const bool is_outermost = enclosing_[index] == index;
        // Inside a function, a symbol without a size is only a label.
        const bool counts = is_outermost || symbol.extent == CodeSymbol::Extent::stated;
        if (counts && symbol.range.contains(address)) return &symbol;
        if (is_outermost) return nullptr;
    }
}

bool is_preferred_alias(const ElfSymbol& one, const ElfSymbol& other) {
    const auto flaws = [](const ElfSymbol& symbol) {
        const std::string_view name = without_version(symbol.name);
        const bool is_mpi = name.starts_with("MPI_") || name.starts_with("PMPI_") ||
                            name.starts_with("mpi_") || name.starts_with("pmpi_");
        const bool is_old_version =
            name.size() < symbol.name.size() && !symbol.name.substr(name.size()).starts_with("@@");
        // Of weak aliases the shortest is the one that programs call: sin, not sinf64.
        const std::size_t length = symbol.binding == ElfSymbol::Binding::weak ? name.size() : 0;
        const bool is_local = symbol.binding == ElfSymbol::Binding::local;
        const std::size_t underscores = name.find_first_not_of('_');
        return std::tuple{symbol.size == 0, !symbol.is_function, !is_mpi, is_local,
                          is_old_version,   underscores,         length};
    };
    return flaws(one) < flaws(other);
}

SymbolTable read_symbol_table(const ElfFile* code, const ElfFile* debug, std::span<const ElfAddress> only) {
    std::vector<ListedSymbol> list;
    const ElfFile* const full = debug != nullptr && debug->has_symbol_table() ? debug : code;
    const std::vector<ElfSymbol> full_table = full != nullptr ? full->symbols() : std::vector<ElfSymbol>{};
    if (full != nullptr) list_code_symbols(*full, full_table, list);
    const std::size_t in_full_table = list.size();
    // MiniDebugInfo leaves out what .dynsym has.
    const auto few = code != nullptr && full_table.empty() ? exports_enough_for(*code, only) : std::nullopt;
    if (code != nullptr) list_code_symbols(*code, few ? *few : code->dynamic_symbols(), list);
    list = in_order_of_choice(list, in_full_table);

    const WholeFunctions wholes{list};
    std::vector<CodeSymbol> symbols;
    symbols.reserve(list.size());
    for (auto first = list.begin(); first != list.end();) {
        const auto last = std::find_if(first, list.end(), [&](const ListedSymbol& listed) {
            return listed.symbol.address != first->symbol.address;
        });
        symbols.push_back(merge_aliases({first, last}, wholes));
        first = last;
    }
    return SymbolTable{std::move(symbols)};
}

}  // namespace mpiprof
