#include "resolver/unwind/frame_step.hpp"

#include "resolver/unwind/expression.hpp"

namespace mpiprof {
namespace {

std::optional<Word> frame_address_by(const FrameAddressRule& rule, const Registers& registers,
                                     const StackMemory& memory) {
    if (!rule.expression.empty()) return evaluate_expression(rule.expression, registers, memory);
    const std::optional<Word> base = registers.get(rule.base_register);
    return base ? std::optional{*base + static_cast<Word>(rule.offset)} : std::nullopt;
}

std::optional<Word> value_in_caller(std::size_t number, const RegisterRule& rule, Word frame_address,
                                    const Registers& registers, const StackMemory& memory) {
    using Kind = RegisterRule::Kind;
    const auto operand = static_cast<Word>(rule.operand);
    switch (rule.kind) {
        case Kind::unchanged: return registers.get(number);
        case Kind::undefined: return std::nullopt;
        case Kind::is_offset: return frame_address + operand;
        case Kind::in_register: return registers.get(operand);
        case Kind::is_expression:
            return evaluate_expression(rule.expression, registers, memory, frame_address);
        case Kind::at_offset:
            // In an epilogue the rules still point to slots that were popped, and so lie below the copy.
            if (frame_address + operand < memory.start) return registers.get(number);
            return memory.read(frame_address + operand);
        case Kind::at_expression: {
            const std::optional<Word> slot =
                evaluate_expression(rule.expression, registers, memory, frame_address);
            return slot ? memory.read(*slot) : std::nullopt;
        }
    }
    return std::nullopt;
}

}  // namespace

FrameStep::FrameStep(const FrameRules& rules, const Conventions& conventions)
    : frame_address_{rules.frame_address},
      return_register_{rules.return_register},
      stack_pointer_{conventions.stack_pointer},
      outermost_{rules.registers[rules.return_register].kind == RegisterRule::Kind::undefined},
      signal_frame_{rules.signal_frame} {
    for (std::size_t number = 0; number < rules.registers.size(); ++number) {
        const RegisterRule& rule = rules.registers[number];
        if (rule.kind == RegisterRule::Kind::unchanged) continue;
        changes_.push_back({number, rule});
        const bool is_plain = rule.kind == RegisterRule::Kind::at_offset && number != stack_pointer_;
        reads_other_registers_ = reads_other_registers_ || !is_plain;
    }
}

[[gnu::flatten]] std::optional<Word> FrameStep::take(Registers& registers, const StackMemory& memory) const {
    const std::optional<Word> frame_address = frame_address_by(frame_address_, registers, memory);
    if (!frame_address || *frame_address < memory.start) return std::nullopt;

    // Most rules only read the stack, and copying the registers would take longer than following them.
    std::optional<Registers> saved;
    const Registers& callee = reads_other_registers_ ? saved.emplace(registers) : registers;
    registers.set(stack_pointer_, frame_address);
    for (const Change& change : changes_) {
        registers.set(change.number,
                      value_in_caller(change.number, change.rule, *frame_address, callee, memory));
    }
    const std::optional<Word> return_address = registers.get(return_register_);
    // The call overwrote this register: what the caller had in it is not known.
    registers.set(return_register_, std::nullopt);
    return return_address;
}

}  // namespace mpiprof
