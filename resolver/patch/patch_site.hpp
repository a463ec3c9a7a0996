// Whether a jump can be put at an address, and how the instructions that it covers run in another place.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "resolver/code/instructions.hpp"
#include "resolver/elf/call_frames.hpp"
#include "resolver/model/listing.hpp"
#include "resolver/patch/code_writer.hpp"

namespace mpiprof {

struct PatchSite {
    ElfAddress address{};
    Bytes bytes;  ///< that are overwritten
    std::vector<Instruction> moved;
    std::string refusal;  ///< empty where it is safe

    Bytes bytes_of(const Instruction& instruction) const {
        return bytes.subspan(instruction.address - value(address), instruction.size);
    }
};

class PatchSites {
public:
    /// It reads all the file's code, to learn what leads to just behind each of `addresses`.
    PatchSites(const ElfFile& file, std::vector<ElfAddress> addresses);

    const CallFrames& frames() const { return frames_; }

    /// `function` holds the address, which is one of those.
    PatchSite examine(ElfAddress address, std::span<const ListedInstruction> function) const;

private:
    void note_targets(AddressRange code, std::span<const ElfAddress> addresses);
    std::string check_x86_64(const PatchSite& site, std::span<const ListedInstruction> function) const;
    bool may_be_case_of_switch(ElfAddress address, std::span<const ListedInstruction> function) const;

    const ElfFile& file_;
    CallFrames frames_;
    std::vector<ElfAddress> targets_;  ///< sorted
};

/// Why no code of this file may be patched; empty where it may.
std::string refusal_of_file(const ElfFile& file);

/// Writes the moved instructions, each at its old distance from the first, and the way back.
void add_moved_code(CodeWriter& code, const PatchSite& site, Architecture architecture);

Patch finish_patch(CodeWriter code, const PatchSite& site, Architecture architecture);

}  // namespace mpiprof
