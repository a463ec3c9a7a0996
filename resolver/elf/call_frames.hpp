// The call-frame information of a file: .eh_frame and .debug_frame.
// libdw does not serve here: it cannot list the descriptions, its handle cannot be shared between threads,
// and it unpacks all of a file's DWARF to reach .debug_frame.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "resolver/elf/elf_file.hpp"

namespace mpiprof {

/// How to get back the value that a register had in the caller.
struct RegisterRule {
    enum class Kind {
        unchanged,
        undefined,
        at_offset,  ///< saved at the frame address plus `operand`
        is_offset,
        in_register,
        at_expression,  ///< saved where `expression` points
        is_expression,
    };

    Kind kind = Kind::unchanged;
    std::int64_t operand = 0;
    Bytes expression;
};

/// The canonical frame address: the caller's stack pointer. A register plus an offset, or an expression.
struct FrameAddressRule {
    std::uint64_t base_register = 0;
    std::int64_t offset = 0;
    Bytes expression;
};

/// What holds at one instruction. The expressions point into the file.
struct FrameRules {
    FrameAddressRule frame_address;
    std::array<RegisterRule, 33> registers{};  ///< by DWARF number; 32 is AArch64's program counter
    std::size_t return_register = 0;           ///< an index into `registers`
    bool signal_frame = false;                 ///< the "caller" was interrupted, and made no call
};

/// The bytes of .eh_frame or .debug_frame, and what it takes to read them.
struct FrameSection {
    Bytes bytes;
    ElfAddress address{};
    bool is_eh_frame = true;
    std::uint8_t address_size = 8;

    /// The linker's sorted table in .eh_frame_hdr, where there is one, and the address that it counts from.
    Bytes search_table;
    ElfAddress table_base{};
};

/// An index of frame descriptions. It leaves out those that are damaged. Safe from several threads.
class CallFrames {
public:
    explicit CallFrames(std::vector<FrameSection> sections);

    /// The code that each description covers, sorted and without overlaps.
    std::vector<AddressRange> ranges() const;

    /// That of the one description which covers `address`.
    std::optional<AddressRange> range_at(ElfAddress address) const;

    std::optional<FrameRules> rules_at(ElfAddress address) const;

private:
    struct Entry {
        AddressRange range;
        std::size_t section = 0;
        std::size_t offset = 0;
    };

    enum class Sections { all, without_table };

    std::vector<Entry> index(Sections chosen) const;
    std::optional<Entry> search(std::size_t section, ElfAddress address) const;
    std::optional<Entry> entry_at(ElfAddress address) const;

    std::vector<FrameSection> sections_;
    std::vector<Entry> entries_;  ///< of the sections without a search table
};

/// Those of the two sections that the file has. They live as long as the file.
std::vector<FrameSection> frame_sections(const ElfFile& file);

/// The code that each frame description covers, sorted. It outlines functions that have no symbol.
std::vector<AddressRange> function_ranges(const ElfFile& file);

}  // namespace mpiprof
