// The two kinds of entry in a frame section, and the program that they hold. For call_frames.cpp.
// Everything here throws MalformedInput for damaged bytes.
#pragma once

#include <optional>

#include "resolver/elf/call_frames.hpp"

namespace mpiprof {

/// What both kinds of entry begin with.
struct FrameEntry {
    std::size_t body = 0;  ///< offsets in the section
    std::size_t end = 0;
    std::optional<std::size_t> common_entry;  ///< only in a description
};

/// A CIE: what the descriptions of many functions share.
struct CommonFrameEntry {
    std::uint64_t code_alignment = 1;
    std::int64_t data_alignment = 1;
    std::uint64_t return_register = 0;
    std::uint8_t pointer_encoding = 0;
    bool has_augmentation_data = false;
    bool signal_frame = false;
    Bytes program;
};

/// An FDE: one function.
struct FrameDescription {
    AddressRange range;
    Bytes program;
};

/// Nothing for the empty entry that ends a section.
std::optional<FrameEntry> read_frame_entry(const FrameSection& section, std::size_t offset);

CommonFrameEntry read_common_entry(const FrameSection& section, std::size_t offset);

FrameDescription read_description(const FrameSection& section, const FrameEntry& entry,
                                  const CommonFrameEntry& common);

/// Runs both programs as far as `address`.
FrameRules run_frame_program(const CommonFrameEntry& common, const FrameDescription& description,
                             ElfAddress address);

}  // namespace mpiprof
