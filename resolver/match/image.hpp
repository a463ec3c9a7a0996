// A build as the matcher sees it: one address space, whether a linker made it or it is still a set of object
// files, and its functions, each reduced to what stays the same from one build to the next.
#pragma once

#include <algorithm>
#include <memory>
#include <string_view>
#include <vector>

#include "resolver/elf/relocations.hpp"

namespace mpiprof::matching {

using Address = std::uint64_t;

/// Where an operand or a pointer leads. Without an address or an import it is not known.
struct Target {
    Address address = 0;      ///< for an import, the distance from it
    std::string_view import;  ///< a symbol of another library

    bool is_inside() const { return import.empty() && address != 0; }
    bool operator==(const Target&) const = default;
};

struct Region {
    enum class Use { code, stubs, slots, constants, variables };

    Address address = 0;
    std::uint64_t size = 0;
    Bytes bytes;  ///< empty for zeros
    Use use = Use::variables;
};

struct Fixup {
    Address place = 0;
    Relocation::Kind kind = Relocation::Kind::other;
    Target target;
};

struct Definition {
    Address address = 0;
    std::uint64_t size = 0;
    std::string_view name;
    bool is_function = false;
    bool is_global = false;
};

struct Image {
    Architecture architecture = Architecture::unknown;
    std::vector<std::shared_ptr<const ElfFile>> files;  ///< own the bytes and the names
    std::vector<Region> regions;                        ///< all three by address
    std::vector<Fixup> fixups;
    std::vector<Definition> definitions;  ///< of aliases, the name to show comes first

    bool lies_in(Address address, Region::Use use) const;
    const Definition* definition_around(Address address) const;
    std::span<const Fixup> fixups_in(Address address, std::uint64_t size) const;

    /// Up to `size` bytes: fewer at the end of a region, and none where the file stores none.
    Bytes bytes_at(Address address, std::uint64_t size) const;
};

/// The last of `items` that starts at or before `address`, if it reaches that far.
template <class Item>
const Item* item_around(const std::vector<Item>& items, Address address) {
    const auto behind = std::partition_point(items.begin(), items.end(),
                                             [&](const Item& item) { return item.address <= address; });
    return behind != items.begin() && address - behind[-1].address < behind[-1].size ? &behind[-1] : nullptr;
}

/// A program or shared library, with `symbols` from one of its two tables. These throw MalformedInput.
Image linked_image(std::shared_ptr<const ElfFile> file, const std::vector<ElfSymbol>& symbols);

/// Lays out the objects of `architecture` one after the other, and resolves their symbols as a linker would.
Image image_of_objects(std::vector<std::shared_ptr<const ElfFile>> objects, Architecture architecture);

/// Fewer instructions than this are equal by chance too often.
inline constexpr std::size_t significant_length = 8;

struct Routine {
    Address address = 0;
    std::uint64_t size = 0;
    std::string_view name;  ///< these two only in a reference
    bool is_global = false;

    /// A hash of the instructions, the branches between them and the constants that they load.
    /// It leaves out padding, and where anything else lies.
    std::uint64_t shape = 0;

    std::uint64_t layout = 0;  ///< a hash of each instruction's distance from the entry
    std::size_t length = 0;    ///< in instructions

    /// The functions and data that it refers to, in the order of its instructions.
    std::vector<Target> references;
};

/// One of the two builds that are compared.
struct Build {
    Image image;
    std::vector<Routine> routines;  ///< by address

    const Routine* routine_around(Address address) const;
};

/// Takes the functions from the call-frame information.
Build decode_stripped(Image image);

/// Takes the functions from the symbols.
Build decode_reference(Image image);

}  // namespace mpiprof::matching
