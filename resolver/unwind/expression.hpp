// Evaluates the DWARF expressions of call-frame rules: in PLTs, signal frames and realigned stacks.
#pragma once

#include "resolver/unwind/thread_state.hpp"

namespace mpiprof {

/// `first` is on the stack at the start. Gives nothing where the expression is damaged, or needs a register
/// or memory that the sample lacks.
std::optional<Word> evaluate_expression(Bytes expression, const Registers& registers,
                                        const StackMemory& memory, std::optional<Word> first = std::nullopt);

}  // namespace mpiprof
