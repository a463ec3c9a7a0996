#include "wrappers/unwind/dry_run.hpp"

#include <algorithm>
#include <array>
#include <span>

namespace mpiprof {
namespace {

constexpr std::size_t longest_dry_run = 8192;  // in instructions

/// Registers and stack as instructions would change them. The real memory is only read.
class DryMachine {
public:
    DryMachine(const Conventions& conventions, const Registers& start, const ThreadMemory& memory)
        : registers{start}, conventions_{conventions}, memory_{memory} {}

    void apply(const BareInstruction& instruction);
    std::optional<Word> read(std::optional<Word> address) const;

    Registers registers;

private:
    struct Store {
        Word address;
        std::optional<Word> value;
    };

    void apply(const RegisterEffect& effect);
    std::optional<Word> stack_slot(const RegisterEffect& effect) const;
    void write(Word address, std::optional<Word> value);

    const Conventions& conventions_;
    const ThreadMemory& memory_;
    std::array<Store, 24> stores_{};  ///< the first ones, since a prologue saves registers before all else
    std::size_t store_count_ = 0;
};

void DryMachine::apply(const BareInstruction& instruction) {
    for (const RegisterEffect& effect : instruction.effects) apply(effect);
}

void DryMachine::apply(const RegisterEffect& effect) {
    using Kind = RegisterEffect::Kind;
    switch (effect.kind) {
        case Kind::none: return;
        case Kind::forget: return registers.set(effect.subject, std::nullopt);
        case Kind::add: return registers.set(effect.subject, registers.get(effect.base, effect.offset));
        case Kind::load: return registers.set(effect.subject, read(stack_slot(effect)));
        case Kind::store:
            if (const auto slot = stack_slot(effect)) write(*slot, registers.get(effect.subject));
            return;
        case Kind::mask: {
            std::optional<Word> value = registers.get(effect.base);
            if (value) *value &= static_cast<Word>(effect.offset);
            return registers.set(effect.subject, value);
        }
    }
}

/// Other registers may hold anything, since most instructions are not followed.
std::optional<Word> DryMachine::stack_slot(const RegisterEffect& effect) const {
    constexpr Word largest_frame = 1 << 24;
    const std::optional<Word> top = registers.get(conventions_.stack_pointer);
    const std::optional<Word> base = registers.get(effect.base);
    const bool is_in_frame =
        effect.base == conventions_.frame_pointer && base && top && *base - *top < largest_frame;
    if (effect.base != conventions_.stack_pointer && !is_in_frame) return std::nullopt;
    return registers.get(effect.base, effect.offset);
}

std::optional<Word> DryMachine::read(std::optional<Word> address) const {
    if (!address) return std::nullopt;
    for (const Store& store : std::span{stores_}.first(store_count_)) {
        if (store.address == *address) return store.value;
    }
    return memory_.read(*address);
}

void DryMachine::write(Word address, std::optional<Word> value) {
    std::size_t place = 0;
    while (place < store_count_ && stores_[place].address != address) ++place;
    if (place == stores_.size()) return;
    stores_[place] = {address, value};
    store_count_ = std::max(store_count_, place + 1);
}

/// Chooses the way at each branch: forwards the first time, which leaves loops and passes over most of a
/// kernel, and then each way in turn. So no loop holds it for ever, and after a dead end it tries another
/// path.
class BranchChooser {
public:
    bool takes(Word address, Word target) {
        std::uint8_t& visits = visits_[(address * 0x9e3779b97f4a7c15) >> 54];
        ++choices_;
        return (visits++ % 2 == 0) == (target > address);
    }

    std::size_t choices() const { return choices_; }

private:
    std::array<std::uint8_t, 1024> visits_{};
    std::size_t choices_ = 0;
};

class DryPath {
public:
    DryPath(const Conventions& conventions, const Registers& registers, const ThreadMemory& memory)
        : conventions_{conventions}, memory_{memory}, machine_{conventions, registers, memory} {}

    const Registers& registers() const { return machine_.registers; }

    /// A call may never return, and then the next function follows it. That one's return is told from a true
    /// one by the link register, or by the stack's alignment at the call.
    void pass_call() {
        if (conventions_.link) return machine_.registers.set(*conventions_.link, std::nullopt);
        stack_at_call_ = machine_.registers.get(conventions_.stack_pointer);
    }

    /// Gives the return address, or nothing at a dead end.
    std::optional<Word> follow(Word address, BranchChooser& chooser, std::size_t& budget) {
        while (budget > 0) {
            --budget;
            const BareInstruction next =
                conventions_.decode(memory_.bytes_at(address, longest_instruction), address);
            machine_.apply(next);
            switch (next.flow) {
                case ControlFlow::stops:
                case ControlFlow::jumps_anywhere: return std::nullopt;
                case ControlFlow::returns: return leave(0);
                case ControlFlow::jumps_through_got:
                    return leave(conventions_.pushed_by_stub(memory_.bytes_at(address - 16, 16)));
                case ControlFlow::calls: pass_call(); break;
                default: break;
            }
            const bool jumps = next.flow == ControlFlow::jumps ||
                               (next.flow == ControlFlow::branches && chooser.takes(address, next.target));
            address = jumps ? next.target : address + next.length;
        }
        return std::nullopt;
    }

private:
    std::optional<Word> leave(std::size_t pushed) {
        Registers& registers = machine_.registers;
        const auto top = registers.get(conventions_.stack_pointer, static_cast<std::int64_t>(pushed));
        if (!top || (stack_at_call_ && (*top - *stack_at_call_) % 16 == 0)) return std::nullopt;
        registers.set(conventions_.stack_pointer, conventions_.link ? *top : *top + sizeof(Word));
        if (!conventions_.link) return machine_.read(top);
        const std::optional<Word> link = registers.get(*conventions_.link);
        pass_call();
        return link;
    }

    const Conventions& conventions_;
    const ThreadMemory& memory_;
    DryMachine machine_;
    std::optional<Word> stack_at_call_;
};

}  // namespace

std::optional<Word> dry_run_to_return(const Conventions& conventions, Word address, bool has_called,
                                      Registers& registers, const ThreadMemory& memory) {
    BranchChooser chooser;
    for (std::size_t budget = longest_dry_run; budget > 0;) {
        DryPath path{conventions, registers, memory};
        if (has_called) path.pass_call();
        if (const std::optional<Word> return_address = path.follow(address, chooser, budget)) {
            registers = path.registers();
            return return_address;
        }
        if (chooser.choices() == 0) break;
    }
    return std::nullopt;
}

}  // namespace mpiprof
