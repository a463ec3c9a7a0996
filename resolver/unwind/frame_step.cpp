#include "resolver/unwind/frame_step.hpp"

#include <dwarf.h>

#include <algorithm>

namespace mpiprof {
namespace {

std::optional<Word> apply_binary(std::uint8_t opcode, Word a, Word b) {
    const auto signed_a = static_cast<std::int64_t>(a);
    const auto signed_b = static_cast<std::int64_t>(b);
    switch (opcode) {
        case DW_OP_plus: return a + b;
        case DW_OP_minus: return a - b;
        case DW_OP_mul: return a * b;
        case DW_OP_and: return a & b;
        case DW_OP_or: return a | b;
        case DW_OP_xor: return a ^ b;
        case DW_OP_shl: return b < 64 ? a << b : 0;
        case DW_OP_shr: return b < 64 ? a >> b : 0;
        case DW_OP_shra: return static_cast<Word>(signed_a >> std::min<Word>(b, 63));
        case DW_OP_eq: return a == b;
        case DW_OP_ne: return a != b;
        case DW_OP_lt: return signed_a < signed_b;
        case DW_OP_le: return signed_a <= signed_b;
        case DW_OP_gt: return signed_a > signed_b;
        case DW_OP_ge: return signed_a >= signed_b;
        case DW_OP_mod: return b == 0 ? std::nullopt : std::optional{a % b};
        case DW_OP_div:
            if (b == 0) return std::nullopt;
            return signed_b == -1 ? 0 - a : static_cast<Word>(signed_a / signed_b);
        default: return std::nullopt;
    }
}

/// A missing value is common, at the end of every cut stack, so it sets a flag and throws nothing.
class ExpressionMachine {
public:
    ExpressionMachine(Bytes expression, const Registers& registers, const StackMemory& memory)
        : code_{expression}, registers_{registers}, memory_{memory} {}

    std::optional<Word> run(std::optional<Word> first) {
        if (first) push(first);
        for (int steps = 0; !failed_ && !code_.at_end(); ++steps) {
            if (steps == max_steps) return std::nullopt;
            execute(code_.read<std::uint8_t>());
        }
        const Word result = pop();
        return failed_ ? std::nullopt : std::optional{result};
    }

private:
    static constexpr int max_steps = 1000;  // an expression may loop

    void execute(std::uint8_t opcode) {
        if (opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31) return push(opcode - Word{DW_OP_lit0});
        if (opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31) return push_register(opcode - Word{DW_OP_breg0});
        switch (opcode) {
            case DW_OP_nop: return;
            case DW_OP_bregx: return push_register(code_.uleb128());
            case DW_OP_const1u: return push_constant<std::uint8_t>();
            case DW_OP_const1s: return push_constant<std::int8_t>();
            case DW_OP_const2u: return push_constant<std::uint16_t>();
            case DW_OP_const2s: return push_constant<std::int16_t>();
            case DW_OP_const4u: return push_constant<std::uint32_t>();
            case DW_OP_const4s: return push_constant<std::int32_t>();
            case DW_OP_const8u:
            case DW_OP_const8s: return push_constant<Word>();
            case DW_OP_constu: return push(code_.uleb128());
            case DW_OP_consts: return push(static_cast<Word>(code_.sleb128()));
            case DW_OP_deref: return push(memory_.read(pop()));
            case DW_OP_plus_uconst: return push(pop() + code_.uleb128());
            case DW_OP_neg: return push(0 - pop());
            case DW_OP_not: return push(~pop());
            case DW_OP_dup: return push(peek(0));
            case DW_OP_over: return push(peek(1));
            case DW_OP_pick: return push(peek(code_.read<std::uint8_t>()));
            case DW_OP_drop: return static_cast<void>(pop());
            case DW_OP_swap: return sink(2);
            case DW_OP_rot: return sink(3);
            case DW_OP_skip: return branch(true);
            case DW_OP_bra: return branch(pop() != 0);
            default: {
                const Word second = pop();
                return push(apply_binary(opcode, pop(), second));
            }
        }
    }

    void push(std::optional<Word> word) {
        failed_ = failed_ || !word || depth_ == stack_.size();
        if (!failed_) stack_[depth_++] = *word;
    }

    template <class Integer>
    void push_constant() {
        push(static_cast<Word>(code_.read<Integer>()));
    }

    void push_register(std::uint64_t number) {
        const auto offset = static_cast<Word>(code_.sleb128());
        const std::optional<Word> base = registers_.get(number);
        push(base ? std::optional{*base + offset} : std::nullopt);
    }

    Word pop() {
        failed_ = failed_ || depth_ == 0;
        return failed_ ? 0 : stack_[--depth_];
    }

    std::optional<Word> peek(std::size_t below_top) const {
        return below_top < depth_ ? std::optional{stack_[depth_ - 1 - below_top]} : std::nullopt;
    }

    /// Moves the top to the bottom of the upper `count` values.
    void sink(std::size_t count) {
        failed_ = failed_ || depth_ < count;
        Word* const end = stack_.data() + depth_;
        if (!failed_) std::rotate(end - count, end - 1, end);
    }

    void branch(bool taken) {
        const auto distance = static_cast<std::uint64_t>(code_.read<std::int16_t>());
        if (taken) code_.seek(code_.position() + distance);
    }

    Cursor code_;
    const Registers& registers_;
    const StackMemory& memory_;
    std::array<Word, 32> stack_{};
    std::size_t depth_ = 0;
    bool failed_ = false;
};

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

std::optional<Word> evaluate_expression(Bytes expression, const Registers& registers,
                                        const StackMemory& memory, std::optional<Word> first) {
    try {
        return ExpressionMachine{expression, registers, memory}.run(first);
    } catch (const MalformedInput&) {
        return std::nullopt;
    }
}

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
