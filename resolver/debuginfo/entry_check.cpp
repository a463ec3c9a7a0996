#include <cxxabi.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <unordered_map>

#include "resolver/debuginfo/identity.hpp"

namespace mpiprof {
namespace {

/// Callgrind also takes some jumps for calls, such as longjmp's and those into a function's cold part.
/// So a few entries may lie inside functions; in another build, most of those behind the change do.
constexpr std::size_t entries_for_each_stray = 10;

/// Without the symbol version, callgrind's recursion depth and the parameters, whose spelling varies.
/// A file that `resolve` wrote also has marks in brackets, and addresses for names.
std::string_view bare_name(std::string_view name) {
    if (name.find("+0x") != std::string_view::npos) return {};
    for (const std::string_view end : {"(", "@", "'", " ["}) name = name.substr(0, name.find(end));
    return name;
}

bool symbol_is_called(const ElfSymbol& symbol, std::string_view name) {
    if (bare_name(symbol.name) == name) return true;
    if (!symbol.name.starts_with("_Z")) return false;
    const std::string mangled{bare_name(symbol.name)};
    const std::unique_ptr<char, decltype(&std::free)> plain{
        abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), &std::free};
    return plain && bare_name(plain.get()) == name;
}

bool is_defined_function(const ElfSymbol& symbol) {
    return symbol.is_function && symbol.section != 0;
}

/// By address. Of a stripped file, only those next to an entry.
std::vector<ElfSymbol> functions_around(const ElfFile& file, std::span<const KnownEntry> entries) {
    std::vector<ElfAddress> addresses;
    for (const KnownEntry& entry : entries) addresses.push_back(entry.address);
    std::ranges::sort(addresses);
    std::vector<ElfSymbol> functions =
        file.has_symbol_table() ? file.symbols() : file.exported_code_near(addresses);
    std::erase_if(functions, std::not_fn(is_defined_function));
    std::ranges::sort(functions, {}, &ElfSymbol::address);
    return functions;
}

/// The functions of a file, by name, and by the address of one of a profile's entries.
class FunctionMap {
public:
    FunctionMap(const ElfFile& file, std::span<const KnownEntry> entries)
        : file_{file}, functions_{functions_around(file, entries)} {}

    std::span<const ElfSymbol> starting_at(ElfAddress address) const {
        return {std::ranges::lower_bound(functions_, address, {}, &ElfSymbol::address),
                std::ranges::upper_bound(functions_, address, {}, &ElfSymbol::address)};
    }

    bool is_inside_one(ElfAddress address) const {
        const auto next = std::ranges::upper_bound(functions_, address, {}, &ElfSymbol::address);
        return next != functions_.begin() && std::prev(next)->address != address &&
               holds(*std::prev(next), address);
    }

    /// The function of this name, where the file has some and none of them is at `address`.
    const ElfSymbol* elsewhere(std::string_view name, ElfAddress address) {
        if (name.empty()) return nullptr;
        if (by_name_.empty()) {
            for (const ElfSymbol& symbol : file_.has_symbol_table() ? functions_ : file_.dynamic_symbols()) {
                if (is_defined_function(symbol)) by_name_.emplace(bare_name(symbol.name), &symbol);
            }
        }
        const auto [first, last] = by_name_.equal_range(name);
        const auto is_here = [&](const auto& named) { return holds(*named.second, address); };
        return first == last || std::any_of(first, last, is_here) ? nullptr : first->second;
    }

private:
    static bool holds(const ElfSymbol& function, ElfAddress address) {
        return value(address) - value(function.address) < std::max<std::uint64_t>(function.size, 1);
    }

    const ElfFile& file_;
    std::vector<ElfSymbol> functions_;
    std::unordered_multimap<std::string_view, const ElfSymbol*> by_name_;  ///< made on first use
};

}  // namespace

EntryCheck check_entries(const ElfFile& file, std::span<const KnownEntry> entries) {
    if (entries.empty()) return {};
    const std::vector<AddressRange> code = code_ranges(file);
    for (const KnownEntry& entry : entries) {
        if (std::ranges::any_of(code, [&](AddressRange range) { return range.contains(entry.address); }))
            continue;
        return {.contradiction =
                    fmt::format("the profile has a function at {:#x}, where this file has no code",
                                value(entry.address))};
    }

    FunctionMap functions{file, entries};
    EntryCheck check;
    std::size_t strays = 0;
    for (const KnownEntry& entry : entries) {
        const std::string_view name = bare_name(entry.name);
        const std::span<const ElfSymbol> here = functions.starting_at(entry.address);
        if (std::ranges::any_of(here, [&](const ElfSymbol& one) { return symbol_is_called(one, name); })) {
            ++check.confirmed;
        } else if (const ElfSymbol* const moved = functions.elsewhere(name, entry.address)) {
            return {.contradiction = fmt::format("the profile has {} at {:#x}, this file at {:#x}", name,
                                                 value(entry.address), value(moved->address))};
        } else if (functions.is_inside_one(entry.address) ||
                   (file.has_symbol_table() && !here.empty() && !name.empty())) {
            ++strays;
        }
    }
    if (strays * entries_for_each_stray > entries.size()) {
        check.contradiction = fmt::format("{} of the profile's {} functions are not where this file has them",
                                          strays, entries.size());
    }
    return check;
}

}  // namespace mpiprof
