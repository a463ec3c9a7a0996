// One instruction as Zydis has decoded it, for the sources of this folder.
#pragma once

#include <Zydis/Zydis.h>

#include <array>
#include <optional>
#include <span>

#include "resolver/bytes/cursor.hpp"

namespace mpiprof {

struct ZydisInstruction {
    ZydisDecodedInstruction facts;
    std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> all_operands;

    static std::optional<ZydisInstruction> decode(Bytes code);

    /// Those that its text shows.
    std::span<const ZydisDecodedOperand> operands() const {
        return std::span{all_operands}.first(facts.operand_count_visible);
    }
};

}  // namespace mpiprof
