// This folder reads ELF files, and is the only user of elfutils. An ElfFile gives one file's identity,
// segments, sections and symbols. On top of it, debug_info.hpp reads DWARF, call_frames.hpp reads the rules
// for unwinding, and relocations.hpp reads relocations and PLT stubs. Nothing here knows of profiles, or
// decides which file to use.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "resolver/bytes/cursor.hpp"
#include "resolver/model/address.hpp"

namespace mpiprof {

enum class ElfKind { executable, shared_object, relocatable, other };

struct ElfSection {
    std::size_t index = 0;
    std::string name;
    ElfAddress address{};
    FileOffset offset{};
    std::uint64_t size = 0;
    bool allocated = false;
    bool executable = false;
    bool has_bytes = false;  ///< false for .bss, and for the code of a separate debug file
    bool compressed = false;
};

struct SectionBytes {
    Bytes bytes;
    std::shared_ptr<void> storage;  ///< null where `bytes` lie in the file's image
};

struct ElfSymbol {
    enum class Binding : std::uint8_t { global, weak, local };

    std::string_view name;  ///< lives as long as the file
    ElfAddress address{};
    std::uint64_t size = 0;
    std::uint32_t section = 0;  ///< 0 for an undefined symbol
    Binding binding = Binding::local;
    bool is_function = false;
    bool is_data = false;      ///< a variable, section or file; a label of assembly code is neither
    bool is_file = false;      ///< the local symbols that follow come from one source file
    bool is_resolver = false;  ///< an IFUNC: the code only chooses the function that has this name
};

struct DebugLink {
    std::string name;
    std::uint32_t crc = 0;
};

/// The dwz file that holds DWARF shared between debug files.
struct SupplementLink {
    std::string path;
    std::string build_id;
};

/// What the dynamic section asks of the loader.
struct DynamicInfo {
    std::string soname;
    std::vector<std::string> needed;
    std::optional<std::string> rpath;
    std::optional<std::string> runpath;
};

/// As a build-id is written.
std::string hex_digits(Bytes bytes);

/// Every method is safe from several threads.
class ElfFile {
public:
    /// Throws an Error where the file cannot be read or is no ELF file.
    static std::shared_ptr<const ElfFile> open(const std::string& path);

    /// For archive members, MiniDebugInfo and the vdso. `name` takes the place of the path.
    static std::shared_ptr<const ElfFile> from_memory(std::vector<std::byte> image, std::string name);

    ~ElfFile();

    const std::string& path() const;
    Bytes image() const;
    ElfKind kind() const;
    Architecture architecture() const;
    const std::string& build_id() const;  ///< lower-case hex, or empty
    std::span<const Segment> segments() const;
    std::span<const ElfSection> sections() const;
    const ElfSection* section(std::string_view name) const;

    /// Unpacked where the section is compressed; empty where it has no bytes, or they are damaged.
    Bytes contents(const ElfSection& section) const;

    /// The same, but what had to be unpacked lives only as long as the result. Throws MalformedInput.
    SectionBytes read(const ElfSection& section) const;

    /// Empty unless the file holds all of the range.
    Bytes bytes_at(AddressRange range) const;

    std::vector<ElfSymbol> symbols() const;                 ///< .symtab
    const std::vector<ElfSymbol>& dynamic_symbols() const;  ///< .dynsym

    /// Enough of .dynsym to tell what lies at and next to each of the sorted addresses, at far less cost.
    std::vector<ElfSymbol> exported_code_near(std::span<const ElfAddress> addresses) const;

    DynamicInfo dynamic_info() const;
    std::optional<DebugLink> debug_link() const;
    std::optional<SupplementLink> supplement_link() const;

    bool has_code() const;  ///< false for a separate debug file
    bool has_symbol_table() const;
    bool has_dwarf() const;

private:
    struct State;
    explicit ElfFile(std::unique_ptr<State> state);
    std::unique_ptr<State> state_;
};

}  // namespace mpiprof
