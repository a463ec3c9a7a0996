// Makes one x86-64 instruction of another, for the variants of a loop. An operand that is relative to the
// instruction pointer keeps its old distance, or gets none: the caller must aim it.
//
// Each returns nothing where there is no such instruction, and always in a build without Zydis.
#pragma once

#include <optional>
#include <string>

#include "resolver/bytes/cursor.hpp"
#include "resolver/model/dataflow.hpp"

namespace mpiprof::x86_64 {

using Code = std::optional<std::string>;

/// Its memory operand is relative to the instruction pointer.
Code with_fixed_address(Bytes instruction);

/// A register takes the place of its memory operand: `vector`, or for integers its own first operand.
Code with_register_operand(Bytes instruction, Register vector);

/// Only the load of an instruction that computes with an operand in memory.
Code load_alone(Bytes instruction);

enum class AddressUse { prefetch, flush, invert_byte, into_rax };

/// Something else is done with its address. None of these changes the flags.
Code use_address(Bytes instruction, AddressUse use);

/// Gives a register a value that depends on nothing: 1, a copy of `source`, or else zeros. No flag changes.
Code define_register(Register target, std::optional<Register> source, bool has_avx);

/// Loads 16 bytes from an address that is relative to the instruction pointer.
Code load_vector(Register target, bool has_avx);

}  // namespace mpiprof::x86_64
