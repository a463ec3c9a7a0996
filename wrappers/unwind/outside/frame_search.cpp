#include "wrappers/unwind/outside/frame_search.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "wrappers/unwind/conventions.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t longest_remote_walk = 1 << 16;  // in frames; the keeper has other work
constexpr Word short_search = 16 << 10;
constexpr Word long_search = 64 << 20;

BareInstruction instruction_at(const ThreadMemory& memory, Word address) {
    return native_conventions.decode(memory.bytes_at(address, longest_instruction), address);
}

/// 0 where it is computed.
Word destination_of(const ThreadMemory& memory, const BareInstruction& instruction) {
    return instruction.slot != 0 ? memory.read(instruction.slot).value_or(0) : instruction.target;
}

/// The function that the call before `return_address` goes to, behind a PLT stub. 0 where that is not known.
Word called_before(RemoteProcess& process, Word return_address) {
    constexpr std::array<Word, 3> call_lengths{5, 6, 4};
    constexpr int longest_stub = 5;
    for (const Word length : call_lengths) {
        if (native_conventions.link && length != 4) continue;
        const BareInstruction call = instruction_at(process, return_address - length);
        const Word called =
            call.flow == ControlFlow::calls && call.length == length ? destination_of(process, call) : 0;
        if (!process.is_executable(called)) continue;
        BareInstruction next{.flow = ControlFlow::goes_on};
        Word address = called;
        for (int count = 0; count < longest_stub && next.flow == ControlFlow::goes_on; ++count)
            next = instruction_at(process, address += next.length);
        return next.flow == ControlFlow::jumps_through_got ? destination_of(process, next) : called;
    }
    return 0;
}

/// Whether a call of `called` can end up in `function`, by jumps from function to function. True where in
/// doubt.
bool may_jump_to(RemoteProcess& process, Word called, Word function) {
    constexpr std::size_t most_jumps = 32;
    std::vector<Word> entries{called};
    for (std::size_t index = 0; index < entries.size(); ++index) {
        const std::optional<FrameDescription> body = process.description_at(entries[index]);
        if (!body || body->begin == function || entries.size() > most_jumps) return true;
        for (Word address = entries[index]; address < body->end;) {
            const BareInstruction next = instruction_at(process, address);
            if (next.length == 0 || next.flow == ControlFlow::jumps_anywhere) return true;
            address += next.length;
            if (next.flow != ControlFlow::jumps && next.flow != ControlFlow::branches &&
                next.flow != ControlFlow::jumps_through_got)
                continue;
            const Word destination = destination_of(process, next);
            if (destination == 0) return true;
            if (!body->contains(destination) && std::ranges::count(entries, destination) == 0)
                entries.push_back(destination);
            if (next.flow == ControlFlow::jumps_through_got && body->begin != entries[index])
                break;  // one stub of many
        }
    }
    return false;
}

/// Of the call at which `walk` stands.
CallVerdict judge_call(RemoteProcess& process, const FrameWalk& walk, Word callee) {
    if (callee == 0 || walk.was_interrupted()) return CallVerdict::possible;
    const Word return_address = walk.instruction() + 1;
    const auto known = process.notes.calls.find({return_address, callee});
    if (known != process.notes.calls.end()) return known->second;
    const Word called = called_before(process, return_address);
    CallVerdict verdict = called == callee ? CallVerdict::proven : CallVerdict::possible;
    if (called != 0 && !may_jump_to(process, called, callee)) verdict = CallVerdict::impossible;
    return process.notes.calls[{return_address, callee}] = verdict;
}

/// The stack pointer in the thread's first function, if `walk` gets there. It stands in the supposed caller
/// of `function`. Without proof of that call, a stack that comes to the same function again is what earlier
/// calls of that function have left.
std::optional<Word> end_of_stack(RemoteProcess& process, FrameWalk walk, Word function,
                                 CallVerdict first_call) {
    for (std::size_t depth = 0; depth < longest_remote_walk; ++depth) {
        if (walk.is_outermost()) return walk.registers().get(native_conventions.stack_pointer);
        const Word callee = walk.function();
        if (callee == function && function != 0 && first_call != CallVerdict::proven) break;
        if (!walk.leave_frame() || judge_call(process, walk, callee) == CallVerdict::impossible) break;
    }
    return std::nullopt;
}

/// Whether the function moves the stack pointer by an amount that it computes. True where in doubt.
bool has_variable_frame(RemoteProcess& process, Word function) {
    const std::optional<FrameDescription> body = process.description_at(function);
    if (!body) return true;
    for (Word address = function; address < body->end;) {
        const BareInstruction next = instruction_at(process, address);
        const RegisterEffect& effect = next.effects[0];
        const bool is_computed = effect.kind == RegisterEffect::Kind::forget ||
                                 (effect.kind == RegisterEffect::Kind::add && effect.base != effect.subject &&
                                  effect.base != native_conventions.frame_pointer);
        if (is_computed && effect.subject == native_conventions.stack_pointer) return true;
        address += std::max<Word>(next.length, native_conventions.link ? 4 : 1);
    }
    return false;
}

/// The bytes that the prologue allocates once it has set `base`. The frame's record lies above them.
Word fixed_frame_size(const ThreadMemory& memory, Word function, std::uint64_t base) {
    constexpr int longest_prologue = 48;
    bool has_base = false;
    BareInstruction next{.flow = ControlFlow::goes_on};
    for (int count = 0; count < longest_prologue &&
                        (next.flow == ControlFlow::goes_on || next.flow == ControlFlow::branches);
         ++count) {
        next = instruction_at(memory, function += next.length);
        const RegisterEffect& effect = next.effects[0];
        if (effect.kind != RegisterEffect::Kind::add || effect.base != native_conventions.stack_pointer)
            continue;
        if (has_base && effect.subject == effect.base && effect.offset < -16)
            return static_cast<Word>(-effect.offset);
        has_base = has_base || effect.subject == base;
    }
    return 0;
}

/// Looks for a frame's record: two words, the caller's frame pointer and the return address.
class FrameSearch {
public:
    /// `walk` stands in the frame, whose registers are `registers`.
    FrameSearch(RemoteProcess& process, FrameWalk& walk, const Registers& registers, const FrameRules& rules)
        : process_{process}, walk_{walk}, registers_{registers}, rules_{rules} {}

    /// On AArch64, a function that calls nothing never stores its return address. So its caller is lost, and
    /// the walk can only go on from the caller's record.
    bool loses_a_frame() const {
        return rules_.registers[rules_.return_register].kind == RegisterRule::Kind::unchanged;
    }

    /// Moves the walk outwards.
    bool run() {
        // With all that its rules need, the frame is damaged, and no search would find the truth.
        if (!loses_a_frame() && (base() >= rules_.registers.size() || registers_.get(base()))) return false;
        const Word top = registers_.get(native_conventions.stack_pointer).value_or(0);
        const Word lowest =
            top + (loses_a_frame() ? 0 : fixed_frame_size(process_, walk_.function(), base()));

        constexpr unsigned walks_between_failures = 100;
        const FarFrame far = process_.notes.far_frames[walk_.instruction()];
        const bool is_patient = far.failures % walks_between_failures == 0;
        const std::optional<Find> find =
            search(lowest, lowest + (is_patient ? long_search : 2 * short_search), far.record);
        process_.notes.far_frames[walk_.instruction()] = {find ? find->record : far.record,
                                                          find ? 0 : far.failures + 1};
        return find && walk_.resume(find->return_address, find->caller);
    }

private:
    struct Find {
        Word record;
        Word return_address;
        Registers caller;
        CallVerdict call;
        std::optional<Word> stack_end;  ///< nothing where it does not lead there
    };

    std::uint64_t base() const {
        const FrameAddressRule& frame = rules_.frame_address;
        return frame.expression.empty() ? frame.base_register : native_conventions.frame_pointer;
    }

    /// Any call through a pointer might have led to the function. So without proof, a find counts only where
    /// the prologue puts it, or where it is the only one.
    std::optional<Find> search(Word lowest, Word end, Word last_record) {
        constexpr Word pushes_and_alignment = 256;
        std::optional<Find> unproven;
        int rivals = 0;
        for (Word record = lowest; record < end && process_.read(record + sizeof(Word));
             record += sizeof(Word)) {
            // A large array lies in between. The frame is often where it was, whatever that array's size is.
            if (record == lowest + short_search && last_record > record) {
                const std::optional<Find> again = examine(last_record);
                if (again && again->stack_end && again->call == CallVerdict::proven) return again;
            }
            const std::optional<Find> find = examine(record);
            if (!find || (!find->stack_end && find->call != CallVerdict::proven)) continue;
            if (find->stack_end && find->call == CallVerdict::proven) return find;
            if (find->stack_end && record < lowest + pushes_and_alignment &&
                !has_variable_frame(process_, walk_.function()))
                return find;
            // Behind the first find, a call that names another function is one of that find's outer frames.
            if (unproven && find->stack_end &&
                called_before(process_, without_signature(find->return_address)) != 0)
                continue;
            ++rivals;
            if (!find->stack_end || *find->stack_end > end) continue;
            unproven = find;
            end = *find->stack_end;
        }
        return rivals == 1 ? unproven : std::nullopt;
    }

    std::optional<Find> examine(Word record) {
        const Word stored = without_signature(process_.read(record + sizeof(Word)).value_or(0));
        if (!process_.is_executable(stored)) return std::nullopt;
        Registers caller = registers_;
        const std::optional<Word> return_address =
            loses_a_frame() ? step_from_record(record, stored, caller) : step_with_base(record, caller);
        FrameWalk trial = walk_;
        if (!return_address || !trial.resume(*return_address, caller)) return std::nullopt;
        const Word function = loses_a_frame() ? 0 : walk_.function();
        const CallVerdict call = judge_call(process_, trial, function);
        if (call == CallVerdict::impossible) return std::nullopt;
        return Find{record, *return_address, caller, call, end_of_stack(process_, trial, function, call)};
    }

    std::optional<Word> step_with_base(Word record, Registers& registers) const {
        // Hand-written code, such as libffi's, may keep its record elsewhere than at the frame pointer.
        const FrameAddressRule& frame = rules_.frame_address;
        const Word return_slot = static_cast<Word>(frame.offset) +
                                 static_cast<Word>(rules_.registers[rules_.return_register].operand);
        registers.set(base(), frame.expression.empty() ? record + sizeof(Word) - return_slot : record);
        return take_step(rules_, native_conventions.stack_pointer, registers, process_);
    }

    /// The record points to the next one, and the next function's rules tell where in its frame that lies.
    std::optional<Word> step_from_record(Word record, Word return_address, Registers& registers) const {
        const std::optional<FrameDescription> description = process_.description_at(return_address - 1);
        const auto rules = description ? run_frame_program(*description, return_address - 1) : std::nullopt;
        const Word next = process_.read(record).value_or(0);
        if (!rules || next <= record || next - record > long_search) return std::nullopt;
        const RegisterRule& saved = rules->registers[native_conventions.frame_pointer];
        if (saved.kind != RegisterRule::Kind::at_offset) return std::nullopt;
        registers = {};
        registers.set(native_conventions.frame_pointer, next);
        registers.set(native_conventions.stack_pointer,
                      next - static_cast<Word>(saved.operand + rules->frame_address.offset));
        return return_address;
    }

    RemoteProcess& process_;
    FrameWalk& walk_;
    const Registers& registers_;
    const FrameRules& rules_;
};

}  // namespace

WalkedStack walk_without_registers(RemoteProcess& process, Word instruction, std::span<Word> room) {
    Registers registers;
    registers.set(native_conventions.stack_pointer, process.start());
    FrameKeeper kept{room};
    kept.add(instruction);
    FrameWalk walk{process, registers, instruction};
    bool has_lost_frame = false;
    for (; kept.depth() < longest_remote_walk && !walk.is_outermost(); kept.add(walk.instruction() + 1)) {
        registers = walk.registers();
        if (walk.leave_frame()) continue;
        const std::optional<FrameDescription> description = process.description_at(walk.instruction());
        const auto rules = description ? run_frame_program(*description, walk.instruction()) : std::nullopt;
        if (!rules) break;
        FrameSearch search{process, walk, registers, *rules};
        if ((search.loses_a_frame() && kept.depth() > 1) || !search.run()) break;
        has_lost_frame = has_lost_frame || search.loses_a_frame();
    }
    WalkedStack stack = kept.finish(walk.is_outermost());
    if (has_lost_frame && stack.omitted == 0) stack.omitted = stack.omitted_at = 1;
    return stack;
}

}  // namespace mpiprof
