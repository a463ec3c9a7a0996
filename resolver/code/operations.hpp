// Reads the work that an instruction does from its assembly text. The text is what all decoders agree on:
// their tables of operands differ, and none of them counts floating-point operations.
#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "resolver/bytes/cursor.hpp"
#include "resolver/model/listing.hpp"

namespace mpiprof {

/// Points into the text that it was made from.
struct Statement {
    std::string_view mnemonic;
    std::vector<std::string_view> operands;

    /// Prefixes such as "lock" and "notrack" are dropped.
    explicit Statement(std::string_view text);

    bool is(std::initializer_list<std::string_view> mnemonics) const;
    bool starts_with(std::initializer_list<std::string_view> stems) const;
};

/// Intel syntax. Neither sets `target`. Without a frame pointer, rbp and x29 may point anywhere.
Operation x86_64_operation(const Statement& statement, bool has_frame_pointer);
Operation aarch64_operation(const Statement& statement, bool has_frame_pointer);

std::optional<Dataflow> x86_64_dataflow(Bytes code, std::uint64_t address);
Dataflow aarch64_dataflow(const Statement& statement);

/// All of the above for each instruction of a piece of code, without source lines.
std::vector<ListedInstruction> list_code(Architecture architecture, Bytes code, ElfAddress address);

}  // namespace mpiprof
