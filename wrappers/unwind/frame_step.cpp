#include "wrappers/unwind/frame_step.hpp"

#include <bit>
#include <utility>

namespace mpiprof {
namespace {

/// In an epilogue the rules still point to slots that were popped, and so lie below a copy of the stack.
std::optional<Word> saved_value(std::size_t number, Word slot, Word frame_address, const Registers& registers,
                                const ThreadMemory& memory) {
    const bool is_popped = slot < memory.start() && frame_address >= memory.start();
    return is_popped ? registers.get(number) : memory.read(slot);
}

std::optional<Word> value_in_caller(std::size_t number, const RegisterRule& rule, Word frame_address,
                                    const Registers& registers, const ThreadMemory& memory) {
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
            return saved_value(number, frame_address + operand, frame_address, registers, memory);
        case Kind::at_expression: {
            const std::optional<Word> slot =
                evaluate_expression(rule.expression, registers, memory, frame_address);
            return slot ? memory.read(*slot) : std::nullopt;
        }
    }
    return std::nullopt;
}

/// The call overwrote this register: what the caller had in it is not known.
std::optional<Word> take_return_address(Registers& registers, std::size_t return_register) {
    const std::optional<Word> return_address = registers.get(return_register);
    registers.set(return_register, std::nullopt);
    return return_address;
}

}  // namespace

std::optional<Word> take_step(const FrameRules& rules, std::size_t stack_pointer, Registers& registers,
                              const ThreadMemory& memory) {
    const FrameAddressRule& frame = rules.frame_address;
    const std::optional<Word> frame_address = frame.expression.empty()
                                                  ? registers.get(frame.base_register, frame.offset)
                                                  : evaluate_expression(frame.expression, registers, memory);
    if (!frame_address) return std::nullopt;
    const Registers callee = registers;
    registers.set(stack_pointer, frame_address);
    for (std::size_t number = 0; number < rules.registers.size(); ++number) {
        const RegisterRule& rule = rules.registers[number];
        if (rule.kind == RegisterRule::Kind::unchanged) continue;
        registers.set(number, value_in_caller(number, rule, *frame_address, callee, memory));
    }
    return take_return_address(registers, rules.return_register);
}

std::optional<PlainStep> PlainStep::of(const FrameRules& rules, std::size_t stack_pointer) {
    const FrameAddressRule& frame = rules.frame_address;
    if (rules.signal_frame || !frame.expression.empty() || !std::in_range<std::int32_t>(frame.offset) ||
        !std::in_range<std::uint8_t>(frame.base_register)) {
        return std::nullopt;
    }
    PlainStep step;
    step.offset_ = static_cast<std::int32_t>(frame.offset);
    step.base_register_ = static_cast<std::uint8_t>(frame.base_register);
    step.stack_pointer_ = static_cast<std::uint8_t>(stack_pointer);
    step.return_register_ = static_cast<std::uint8_t>(rules.return_register);
    for (std::size_t number = 0, count = 0; number < rules.registers.size(); ++number) {
        const RegisterRule& rule = rules.registers[number];
        if (rule.kind == RegisterRule::Kind::unchanged) continue;
        const bool is_slot = rule.kind == RegisterRule::Kind::at_offset && rule.operand % 8 == 0 &&
                             std::in_range<std::int16_t>(rule.operand / 8);
        if (!is_slot || number == stack_pointer || number >= 32 || count == step.slots_.size())
            return std::nullopt;
        step.saved_ |= 1U << number;
        step.slots_[count++] = static_cast<std::int16_t>(rule.operand / 8);
    }
    return step;
}

[[gnu::flatten]] std::optional<Word> PlainStep::take(Registers& registers, const ThreadMemory& memory) const {
    const std::optional<Word> frame_address = registers.get(base_register_, offset_);
    if (!frame_address) return std::nullopt;
    registers.set(stack_pointer_, frame_address);
    std::size_t count = 0;
    for (std::uint32_t rest = saved_; rest != 0; rest &= rest - 1) {
        const auto number = static_cast<std::size_t>(std::countr_zero(rest));
        const Word slot = *frame_address + static_cast<Word>(slots_[count++]) * sizeof(Word);
        registers.set(number, saved_value(number, slot, *frame_address, registers, memory));
    }
    return take_return_address(registers, return_register_);
}

}  // namespace mpiprof
