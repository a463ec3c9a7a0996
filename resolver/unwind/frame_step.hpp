// One step outwards: from a frame's registers to those of its caller.
#pragma once

#include <vector>

#include "resolver/unwind/conventions.hpp"

namespace mpiprof {

/// Evaluates a DWARF expression of the call-frame rules, as PLTs, signal frames and realigned stacks have
/// them. `first` is on the stack at the start. Gives nothing where the expression is damaged, or needs a
/// register or memory that the sample lacks.
std::optional<Word> evaluate_expression(Bytes expression, const Registers& registers,
                                        const StackMemory& memory, std::optional<Word> first = std::nullopt);

/// The rules of one instruction, cut down to the registers that they change.
class FrameStep {
public:
    FrameStep(const FrameRules& rules, const Conventions& conventions);

    bool is_outermost() const { return outermost_; }
    bool is_signal_frame() const { return signal_frame_; }

    /// Turns `registers` into the caller's, and gives the return address as it was stored.
    /// Gives nothing where that lies beyond what the sample holds.
    std::optional<Word> take(Registers& registers, const StackMemory& memory) const;

private:
    struct Change {
        std::size_t number;
        RegisterRule rule;
    };

    FrameAddressRule frame_address_;
    std::vector<Change> changes_;
    std::size_t return_register_;
    std::size_t stack_pointer_;
    bool outermost_;
    bool signal_frame_;
    bool reads_other_registers_ = false;
};

}  // namespace mpiprof
