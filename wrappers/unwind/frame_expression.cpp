// The stack machine of DWARF's expressions, as far as call-frame rules use it.
#include <algorithm>

#include "wrappers/unwind/frame_step.hpp"

namespace mpiprof {
namespace {

/// DW_OP_*
enum class Operation : std::uint8_t {
    deref = 0x06,
    const1u = 0x08,
    const1s,
    const2u,
    const2s,
    const4u,
    const4s,
    const8u,
    const8s,
    constu,
    consts,
    duplicate,
    drop,
    over,
    pick,
    swap,
    rot,
    bit_and = 0x1a,
    divide,
    minus,
    mod,
    mul,
    neg,
    bit_not,
    bit_or,
    plus,
    plus_uconst,
    shl,
    shr,
    shra,
    bit_xor,
    bra,
    eq,
    ge,
    gt,
    le,
    lt,
    ne,
    skip,
    bregx = 0x92,
    nop = 0x96,
};

std::optional<Word> apply_binary(Operation operation, Word a, Word b) {
    const auto signed_a = static_cast<std::int64_t>(a);
    const auto signed_b = static_cast<std::int64_t>(b);
    switch (operation) {
        case Operation::plus: return a + b;
        case Operation::minus: return a - b;
        case Operation::mul: return a * b;
        case Operation::bit_and: return a & b;
        case Operation::bit_or: return a | b;
        case Operation::bit_xor: return a ^ b;
        case Operation::shl: return b < 64 ? a << b : 0;
        case Operation::shr: return b < 64 ? a >> b : 0;
        case Operation::shra: return static_cast<Word>(signed_a >> std::min<Word>(b, 63));
        case Operation::eq: return a == b;
        case Operation::ne: return a != b;
        case Operation::lt: return signed_a < signed_b;
        case Operation::le: return signed_a <= signed_b;
        case Operation::gt: return signed_a > signed_b;
        case Operation::ge: return signed_a >= signed_b;
        case Operation::mod: return b == 0 ? std::nullopt : std::optional{a % b};
        case Operation::divide:
            if (b == 0) return std::nullopt;
            return signed_b == -1 ? 0 - a : static_cast<Word>(signed_a / signed_b);
        default: return std::nullopt;
    }
}

class ExpressionMachine {
public:
    ExpressionMachine(Bytes expression, const Registers& registers, const ThreadMemory& memory)
        : code_{expression}, registers_{registers}, memory_{memory} {}

    std::optional<Word> run(std::optional<Word> first) {
        if (first) push(first);
        for (int steps = 0; !failed_ && !code_.at_end(); ++steps) {
            if (steps == max_steps) return std::nullopt;
            execute(code_.byte());
        }
        const Word result = pop();
        return failed_ || code_.failed() ? std::nullopt : std::optional{result};
    }

private:
    static constexpr int max_steps = 1000;  // an expression may loop
    static constexpr Word first_literal = 0x30;
    static constexpr Word first_register = 0x70;

    void execute(std::uint8_t opcode) {
        if (opcode - first_literal < 32) return push(opcode - first_literal);
        if (opcode - first_register < 32) return push_register(opcode - first_register);
        const auto operation = static_cast<Operation>(opcode);
        switch (operation) {
            case Operation::nop: return;
            case Operation::bregx: return push_register(code_.uleb128());
            case Operation::const1u: return push_constant<std::uint8_t>();
            case Operation::const1s: return push_constant<std::int8_t>();
            case Operation::const2u: return push_constant<std::uint16_t>();
            case Operation::const2s: return push_constant<std::int16_t>();
            case Operation::const4u: return push_constant<std::uint32_t>();
            case Operation::const4s: return push_constant<std::int32_t>();
            case Operation::const8u:
            case Operation::const8s: return push_constant<Word>();
            case Operation::constu: return push(code_.uleb128());
            case Operation::consts: return push(static_cast<Word>(code_.sleb128()));
            case Operation::deref: return push(memory_.read(pop()));
            case Operation::plus_uconst: return push(pop() + code_.uleb128());
            case Operation::neg: return push(0 - pop());
            case Operation::bit_not: return push(~pop());
            case Operation::duplicate: return push(peek(0));
            case Operation::over: return push(peek(1));
            case Operation::pick: return push(peek(code_.byte()));
            case Operation::drop: return static_cast<void>(pop());
            case Operation::swap: return sink(2);
            case Operation::rot: return sink(3);
            case Operation::skip: return branch(true);
            case Operation::bra: return branch(pop() != 0);
            default: {
                const Word second = pop();
                return push(apply_binary(operation, pop(), second));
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

    void push_register(std::uint64_t number) { push(registers_.get(number, code_.sleb128())); }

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

    FieldReader code_;
    const Registers& registers_;
    const ThreadMemory& memory_;
    std::array<Word, 32> stack_{};
    std::size_t depth_ = 0;
    bool failed_ = false;
};

}  // namespace

std::optional<Word> evaluate_expression(Bytes expression, const Registers& registers,
                                        const ThreadMemory& memory, std::optional<Word> first) {
    return ExpressionMachine{expression, registers, memory}.run(first);
}

}  // namespace mpiprof
