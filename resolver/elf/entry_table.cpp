#include "resolver/elf/entry_table.hpp"

#include <gelf.h>

#include <algorithm>

namespace mpiprof {
namespace {

/// The functions that start behind one address, and not behind the next.
struct Gap {
    ElfAddress first{UINT64_MAX};
    ElfAddress last{};
    ElfAddress first_covering{UINT64_MAX};  ///< of the next address
};

/// Symbols come in the order of their hashes, so a branch on each comparison would mostly be mispredicted.
std::size_t count_below(std::span<const ElfAddress> sorted, ElfAddress address) {
    std::size_t below = 0;
    for (std::size_t left = sorted.size(); left > 0; left /= 2)
        below += (left - left / 2) * static_cast<std::size_t>(sorted[below + left / 2] < address);
    return below;
}

ElfSymbol::Binding binding_of(const GElf_Sym& symbol) {
    if (GELF_ST_BIND(symbol.st_info) == STB_LOCAL) return ElfSymbol::Binding::local;
    return GELF_ST_BIND(symbol.st_info) == STB_WEAK ? ElfSymbol::Binding::weak : ElfSymbol::Binding::global;
}

/// A symbol as its table has it. Its name lies elsewhere, and costs more to read than all the rest.
struct RawSymbol {
    GElf_Sym fields;
    GElf_Word large_index = 0;

    bool read(const EntryTable& table, int index) {
        return gelf_getsymshndx(table.entries, table.large_indexes, index, &fields, &large_index) != nullptr;
    }

    int type() const { return GELF_ST_TYPE(fields.st_info); }
    bool is_function() const { return type() == STT_FUNC || type() == STT_GNU_IFUNC; }
    bool is_data() const { return !is_function() && type() != STT_NOTYPE; }

    ElfAddress address(Architecture architecture) const {
        const std::uint64_t thumb_bit = is_function() && architecture == Architecture::arm ? 1 : 0;
        return ElfAddress{fields.st_value & ~thumb_bit};
    }

    ElfSymbol converted(const EntryTable& table, Architecture architecture) const {
        return {.name = table.string_at(fields.st_name),
                .address = address(architecture),
                .size = fields.st_size,
                .section = fields.st_shndx == SHN_XINDEX ? large_index : fields.st_shndx,
                .binding = binding_of(fields),
                .is_function = is_function(),
                .is_data = is_data(),
                .is_file = type() == STT_FILE,
                .is_resolver = type() == STT_GNU_IFUNC};
    }
};

}  // namespace

std::vector<bool> find_nearby(std::span<const AddressRange> functions,
                              std::span<const ElfAddress> addresses) {
    std::vector<Gap> gaps(addresses.size() + 1);
    std::vector<std::size_t> gap_of;
    gap_of.reserve(functions.size());
    for (const AddressRange function : functions) {
        const std::size_t next = gap_of.emplace_back(count_below(addresses, function.begin));
        Gap& gap = gaps[next];
        gap.first = std::min(gap.first, function.begin);
        gap.last = std::max(gap.last, function.begin);
        if (next < addresses.size() && function.contains(addresses[next]))
            gap.first_covering = std::min(gap.first_covering, function.begin);
    }
    std::vector<bool> nearby(functions.size());
    for (std::size_t index = 0; index < functions.size(); ++index) {
        const Gap& gap = gaps[gap_of[index]];
        const ElfAddress start = functions[index].begin;
        nearby[index] = start == gap.first || start >= std::min(gap.last, gap.first_covering);
    }
    return nearby;
}

std::vector<ElfSymbol> read_symbols(const EntryTable& table, Architecture architecture) {
    std::vector<ElfSymbol> symbols;
    if (table.entries == nullptr) return symbols;
    symbols.reserve(table.entries->d_size / sizeof(GElf_Sym));
    RawSymbol raw;
    for (int index = 0; raw.read(table, index); ++index)
        symbols.push_back(raw.converted(table, architecture));
    return symbols;
}

std::vector<ElfSymbol> read_code_symbols_near(const EntryTable& table, Architecture architecture,
                                              std::span<const ElfAddress> addresses) {
    std::vector<int> chosen;
    std::vector<int> sized;
    std::vector<AddressRange> functions;
    std::vector<ElfAddress> places{addresses.begin(), addresses.end()};
    RawSymbol raw;
    for (int index = 0; raw.read(table, index); ++index) {
        if (raw.fields.st_shndx == SHN_UNDEF || raw.is_data()) continue;
        const ElfAddress start = raw.address(architecture);
        if (raw.is_function() && raw.fields.st_size != 0) {
            const std::uint64_t size = std::min(raw.fields.st_size, UINT64_MAX - value(start));
            sized.push_back(index);
            functions.push_back({start, ElfAddress{value(start) + size}});
        } else {
            chosen.push_back(index);
            places.push_back(start);  // what a label names depends on the functions at and around it
        }
    }
    const auto labels = places.begin() + std::ssize(addresses);
    std::sort(labels, places.end());
    std::inplace_merge(places.begin(), labels, places.end());
    const std::vector<bool> nearby = find_nearby(functions, places);
    for (std::size_t place = 0; place < sized.size(); ++place) {
        if (nearby[place]) chosen.push_back(sized[place]);
    }
    std::ranges::sort(chosen);
    std::vector<ElfSymbol> symbols;
    for (const int index : chosen) {
        if (raw.read(table, index)) symbols.push_back(raw.converted(table, architecture));
    }
    return symbols;
}

}  // namespace mpiprof
