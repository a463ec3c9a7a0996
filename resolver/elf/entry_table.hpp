// The symbol tables and the dynamic section of an ELF file, for elf_file.cpp.
#pragma once

#include <libelf.h>

#include <span>
#include <vector>

#include "resolver/elf/elf_file.hpp"
#include "resolver/model/address.hpp"

namespace mpiprof {

/// Entries that libelf has already converted, so that any thread may read them, with their strings.
struct EntryTable {
    Elf_Data* entries = nullptr;
    Bytes strings;
    Elf_Data* large_indexes = nullptr;  ///< of symbols in a file with over 65,279 sections

    std::string_view string_at(std::uint64_t offset) const {
        if (offset >= strings.size()) return {};
        const std::string_view rest = as_text(strings.subspan(offset));
        const std::size_t end = rest.find('\0');
        return end == std::string_view::npos ? std::string_view{} : rest.substr(0, end);
    }
};

/// Keeps the table's order, null entry included, so that a relocation's index fits.
std::vector<ElfSymbol> read_symbols(const EntryTable& table, Architecture architecture);

/// The functions that find_nearby picks, with all labels and all functions without a size. In the table's
/// order.
std::vector<ElfSymbol> read_code_symbols_near(const EntryTable& table, Architecture architecture,
                                              std::span<const ElfAddress> addresses);

/// A library may export thousands of functions, of which a profile enters only its initializer. Reading and
/// sorting them all would take most of the time of a small report.
/// True for each function that covers one of the sorted addresses, or is the last to start before one or the
/// first behind, and for a few more. Functions that start together get one answer.
std::vector<bool> find_nearby(std::span<const AddressRange> functions, std::span<const ElfAddress> addresses);

}  // namespace mpiprof
