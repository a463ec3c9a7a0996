// The call-frame information in .eh_frame and .debug_frame: the two kinds of entry, the table that finds
// them, and the rules that their programs give for each instruction. Damaged bytes give nothing.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <utility>

#include "wrappers/unwind/thread_state.hpp"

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

/// What holds at one instruction. The expressions point into the entries.
struct FrameRules {
    FrameAddressRule frame_address;
    std::array<RegisterRule, 33> registers{};  ///< by DWARF number; 32 is AArch64's program counter
    std::size_t return_register = 0;           ///< an index into `registers`
    bool signal_frame = false;                 ///< the "caller" was interrupted, and made no call

    bool is_outermost() const { return registers[return_register].kind == RegisterRule::Kind::undefined; }
};

struct FrameFormat {
    bool is_eh_frame = true;
    std::uint8_t address_size = 8;
};

/// What both kinds of entry begin with.
struct FrameEntry {
    Word address = 0;  ///< of the body
    Bytes body;
    std::optional<Word> common_entry;  ///< only in a description

    Word end() const { return address + body.size(); }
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
    Word begin = 0;
    Word end = 0;
    Bytes program;
    CommonFrameEntry common;

    bool contains(Word address) const { return begin <= address && address < end; }
};

/// Nothing also for the empty entry that ends a section. The addresses of .debug_frame count from 0.
std::optional<FrameEntry> read_frame_entry(const ThreadMemory& memory, Word address, FrameFormat format);

std::optional<CommonFrameEntry> read_common_entry(const ThreadMemory& memory, Word address,
                                                  FrameFormat format);

std::optional<FrameDescription> read_description(const FrameEntry& entry, const CommonFrameEntry& common,
                                                 FrameFormat format);

/// The three steps in one.
std::optional<FrameDescription> read_description(const ThreadMemory& memory, Word address,
                                                 FrameFormat format);

/// Calls `visit(address, description)`. It reads a common entry once for those that follow each other, and
/// ends where damage hides the way to the next entry.
template <class Visit>
void for_each_description(const CopiedMemory& section, FrameFormat format, const Visit& visit) {
    std::optional<Word> common_address;
    std::optional<CommonFrameEntry> common;
    for (Word next = section.start(); const auto entry = read_frame_entry(section, next, format);) {
        const Word address = std::exchange(next, entry->end());
        if (!entry->common_entry) continue;
        if (entry->common_entry != common_address)
            common = read_common_entry(section, *entry->common_entry, format);
        common_address = entry->common_entry;
        if (!common) continue;
        if (const auto description = read_description(*entry, *common, format)) visit(address, *description);
    }
}

/// The linker's sorted table in .eh_frame_hdr.
struct SearchTable {
    Word address = 0;
    std::uint32_t rows = 0;
};

std::optional<SearchTable> read_search_table(const ThreadMemory& memory, Word address, std::uint64_t size);

/// The description that covers `address`.
std::optional<FrameDescription> find_description(const ThreadMemory& memory, SearchTable table, Word address,
                                                 FrameFormat format = {});

/// Runs both programs as far as `address`.
std::optional<FrameRules> run_frame_program(const FrameDescription& description, Word address);

}  // namespace mpiprof
