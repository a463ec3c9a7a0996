// A function's instructions as plain data: their text, and the work that each does.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "resolver/model/address.hpp"
#include "resolver/model/dataflow.hpp"

namespace mpiprof {

enum class Flow {
    next,
    call,
    branch,  ///< to `target`, or on to the next
    jump,    ///< to `target`, or where a register says
    stop,
};

struct Operation {
    Flow flow = Flow::next;
    std::optional<ElfAddress> target;
    std::uint32_t flops = 0;        ///< over all lanes; a fused multiply-add is two
    std::uint32_t vector_bits = 0;  ///< of packed arithmetic; 0 for scalar, and for moves
    std::uint32_t bytes_loaded = 0;
    std::uint32_t bytes_stored = 0;
    bool divides = false;
    bool takes_root = false;
    bool on_stack = false;  ///< its memory operand is relative to the stack or frame pointer
};

struct ListedInstruction {
    AddressRange range;
    std::string text;                    ///< the bytes in hex, where the decoder does not know them
    std::optional<Operation> operation;  ///< then none
    std::optional<Dataflow> dataflow;    ///< likewise, and none for x86-64 without Zydis
    std::string file;                    ///< of the innermost frame; empty where not known
    std::uint32_t line = 0;
};

/// By address. Of a function in several pieces it has those that carry cost.
struct Listing {
    Architecture architecture = Architecture::unknown;
    std::vector<ListedInstruction> instructions;

    /// The number of the instruction that holds an address.
    std::optional<std::size_t> find(ElfAddress address) const {
        const auto end_of = [](const ListedInstruction& instruction) { return instruction.range.end; };
        const auto found = std::ranges::upper_bound(instructions, address, {}, end_of);
        if (found == instructions.end() || !found->range.contains(address)) return std::nullopt;
        return found - instructions.begin();
    }
};

}  // namespace mpiprof
