// The call-frame information of a file: .eh_frame and .debug_frame.
// libdw does not serve here: it cannot list the descriptions, its handle cannot be shared between threads,
// and it unpacks all of a file's DWARF to reach .debug_frame.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "resolver/elf/elf_file.hpp"
#include "wrappers/unwind/frame_entries.hpp"

namespace mpiprof {

/// The bytes of .eh_frame or .debug_frame, and what it takes to read them.
struct FrameSection {
    Bytes bytes;
    ElfAddress address{};
    FrameFormat format;

    /// The bytes of .eh_frame_hdr, and the linker's sorted table in them. It has no rows where there is none.
    Bytes header;
    SearchTable table;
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
        Word address = 0;
    };

    enum class Sections { all, without_table };

    std::vector<Entry> index(Sections chosen) const;
    std::optional<FrameDescription> description_at(ElfAddress address) const;

    std::vector<FrameSection> sections_;
    std::vector<Entry> entries_;  ///< of the sections without a search table
};

/// Those of the two sections that the file has. They live as long as the file.
std::vector<FrameSection> frame_sections(const ElfFile& file);

/// The code that each frame description covers, sorted. It outlines functions that have no symbol.
std::vector<AddressRange> function_ranges(const ElfFile& file);

}  // namespace mpiprof
