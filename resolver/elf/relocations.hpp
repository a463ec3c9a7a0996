// How x86-64 and AArch64 code refers to other code: relocations, and the PLT stubs that call other libraries.
#pragma once

#include <elf.h>

#include <optional>
#include <string_view>
#include <vector>

#include "resolver/elf/elf_file.hpp"

namespace mpiprof {

struct Relocation {
    enum class Kind {
        pointer,   ///< 64 bits that hold the target's address
        operand,   ///< an instruction's operand that leads to the target
        distance,  ///< the same, but counted from this place, as x86-64 does
        slot,      ///< an operand that leads to the GOT entry of the target
        other,     ///< thread-local storage, pages, and the rest
    };

    Kind kind = Kind::other;
    std::size_t section = 0;  ///< in an object file: the one that `place` counts from
    std::uint64_t place = 0;
    std::size_t symbol = 0;  ///< without one, `addend` is the target's address
    std::uint64_t addend = 0;
};

/// For an object file, those of its allocated sections, which refer to symbols().
/// For a linked file, those for the loader, which refer to dynamic_symbols(). Throws MalformedInput.
std::vector<Relocation> read_relocations(const ElfFile& file);

struct PltStub {
    AddressRange range;
    std::string_view target;  ///< lives as long as the file
};

bool is_plt(const ElfSection& section);
bool lies_in_plt(const ElfFile& file, ElfAddress address);

/// Each stub is decoded and followed to its relocation, since linkers differ in the stubs' order and size.
/// A large library has thousands, so a stub is only followed when it is asked for.
class PltStubs {
public:
    /// `file` must outlive this.
    explicit PltStubs(const ElfFile& file);

    std::optional<PltStub> at(ElfAddress address) const;

private:
    /// A stub jumps through a slot of the global offset table, or passes on the number of its relocation.
    struct Stub {
        AddressRange range;
        std::uint64_t slot = 0;
        std::optional<std::uint32_t> number;
    };

    void add_x86_64_stubs(Bytes code, std::uint64_t start);
    void add_aarch64_stubs(Bytes code, std::uint64_t start);
    std::string_view target_of(const Elf64_Rela& relocation) const;

    const ElfFile& file_;
    std::vector<Stub> stubs_;  ///< by address
    std::vector<Elf64_Rela> by_number_;
    std::vector<Elf64_Rela> by_slot_;
    std::vector<ElfSymbol> resolvers_;
};

}  // namespace mpiprof
