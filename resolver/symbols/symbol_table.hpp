// Finds the symbol that covers an address, and gives code with several names always the same one.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "resolver/elf/elf_file.hpp"

namespace mpiprof {

struct CodeSymbol {
    enum class Extent {
        stated,
        up_to_next,  ///< it has no size, in a table that lists local functions too
        unknown,     ///< it has no size, and functions without symbols may follow it
    };

    AddressRange range;
    std::string_view name;
    ElfAddress entry{};            ///< of the whole function, where this is a piece such as solve.cold
    std::string_view source_file;  ///< of a static function, as the compiler was given it
    Extent extent = Extent::stated;
};

class SymbolTable {
public:
    SymbolTable() = default;

    /// Of symbols that start together the first counts. The names must outlive the table.
    explicit SymbolTable(std::vector<CodeSymbol> symbols);

    /// The innermost one, or null.
    const CodeSymbol* find(ElfAddress address) const;

    /// Of the first symbol that starts behind `address`.
    std::optional<ElfAddress> next_start(ElfAddress address) const;

    std::span<const CodeSymbol> symbols() const { return symbols_; }  ///< by address

private:
    std::size_t count_up_to(ElfAddress address) const;

    std::vector<CodeSymbol> symbols_;
    std::vector<std::uint32_t> enclosing_;  ///< for each, an earlier one that reaches into it, or itself
};

/// The functions in the symbol tables of one module's files. Either may be null. With `only`, which
/// is sorted, the table need be right for no other addresses.
SymbolTable read_symbol_table(const ElfFile* code, const ElfFile* debug,
                              std::span<const ElfAddress> only = {});

/// Whether `one` is the better name for code that `other` names too.
bool is_preferred_alias(const ElfSymbol& one, const ElfSymbol& other);

}  // namespace mpiprof
