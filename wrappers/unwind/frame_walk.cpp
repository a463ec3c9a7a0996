#include "wrappers/unwind/frame_walk.hpp"

#include <sys/auxv.h>

#include "wrappers/unwind/conventions.hpp"
#include "wrappers/unwind/dry_run.hpp"

namespace mpiprof {
namespace {

using StopKind = FrameStop::Kind;

constexpr std::size_t longest_call = 8;
constexpr std::size_t longest_trampoline = 16;

// A stub holds the distance to its return address; see wrappers/inject/probes/return_stubs.cpp.
constexpr Word return_stub_spacing = 32;
#if defined(__x86_64__)
constexpr Word return_stub_distance = 10;
constexpr Word return_stub_anchor = 14;
#else
constexpr Word return_stub_distance = 12;
constexpr Word return_stub_anchor = 12;
#endif

bool return_stub_has_pushed(Word offset) {
    return !native_conventions.link && (offset == 0 || offset >= return_stub_anchor);
}

/// On x86-64 a probe's jump may have overwritten a call among the first instructions of a function.
bool follows_probe(const ThreadMemory& memory, Word address, Word into_function) {
    constexpr Word longest_patch = 24;
    if (native_conventions.link || into_function == 0 || into_function > longest_patch) return false;
    const Word first = memory.read(address - into_function).value_or(0);
    return (first & 0xff) == 0xe9 || (first & 0xff'ffff'ffff) == 0xe9'fa1e'0ff3;  // jmp, or endbr64 and jmp
}

/// Frames that hold SVE's vectors count in their size. Programs keep the one that they start with.
void note_vector_size([[maybe_unused]] Registers& registers) {
#if defined(__aarch64__)
    constexpr unsigned long has_sve = 1 << 22;
    if ((getauxval(AT_HWCAP) & has_sve) == 0) return;
    register Word granules asm("x0");
    asm volatile(".inst 0x04e0e3e0" : "=r"(granules));  // cntd x0
    registers.set(aarch64_register::vector_granules, Word{granules});
#endif
}

/// Each of these has large rules on its stack, which may be a small one.
[[gnu::noinline]] bool is_signal_return(Bytes code) {
    return native_conventions.signal_return_rules(code).has_value();
}

[[gnu::noinline]] FrameStop stop_by_rules(const FrameDescription& description, Word address) {
    const std::optional<FrameRules> rules = run_frame_program(description, address);
    if (!rules) return {.kind = StopKind::undescribed};
    if (rules->is_outermost()) return {.kind = StopKind::outermost};
    // A real signal's frame has the address in memory.
    if (rules->signal_frame &&
        rules->registers[rules->return_register].kind == RegisterRule::Kind::is_expression)
        return {.kind = StopKind::return_stub, .is_planted = true};
    const std::optional<PlainStep> step = PlainStep::of(*rules, native_conventions.stack_pointer);
    return {.kind = step ? StopKind::plain : StopKind::intricate,
            .is_planted = rules->signal_frame,
            .step = step.value_or(PlainStep{})};
}

}  // namespace

Word without_signature(Word address) {
#if defined(__aarch64__)
    register Word link asm("x30") = address;
    asm("hint 7" : "+r"(link));  // xpaclri, which does nothing on a CPU that cannot sign
    return link;
#else
    return address;
#endif
}

std::optional<FrameDescription> WalkedProcess::description_at(Word address) {
    const LoadedCode* const code = code_at(address);
    return code != nullptr ? find_description(*this, code->table, address) : std::nullopt;
}

FrameStop WalkedProcess::stop_at(Word address, Arrival arrival) {
    const Bytes ahead = bytes_at(address, longest_trampoline);
    if (is_signal_return(ahead)) return {.kind = StopKind::signal_return, .is_planted = true};
    if (arrival == Arrival::interrupted) return examine_function(address, arrival);

    const bool follows_call =
        native_conventions.ends_with_call(bytes_at(address - longest_call, longest_call));
    if (!follows_call && native_conventions.is_coroutine_end(ahead))
        return {.kind = StopKind::outermost, .is_planted = true};
    const FrameStop stop = examine_function(address, arrival);
    return follows_call || stop.is_planted || follows_probe(*this, address, stop.into_function) ? stop
                                                                                                : FrameStop{};
}

FrameStop WalkedProcess::examine_function(Word address, Arrival arrival) {
    // A call that never returns may be its function's last instruction.
    const Word inside = arrival == Arrival::returning ? address - 1 : address;
    if (const std::optional<FrameDescription> description = description_at(inside)) {
        FrameStop stop = stop_by_rules(*description, inside);
        stop.into_function = static_cast<std::uint32_t>(address - description->begin);
        return stop;
    }
    // The loader's start code has no description, yet every stack of a constructor ends in it.
    constexpr Word longest_entry_code = 128;
    const LoadedCode* const code = code_at(inside);
    const bool is_start =
        code != nullptr && is_loader(*code) && inside - entry_of(*this, *code) < longest_entry_code;
    return {.kind = is_start ? StopKind::outermost : StopKind::undescribed};
}

FrameWalk::FrameWalk(WalkedProcess& process, const Registers& registers, Word instruction)
    : process_{process},
      registers_{registers},
      address_{instruction},
      stop_{process.stop_at(instruction, Arrival::interrupted)} {}

Word FrameWalk::function() const {
    const bool is_described = stop_.kind == StopKind::plain || stop_.kind == StopKind::intricate;
    return is_described ? address_ - stop_.into_function : 0;
}

bool FrameWalk::leave_frame() {
    if (stop_.kind == StopKind::return_stub) return leave_return_stub();
    return leave_any_frame() && (stop_.kind != StopKind::return_stub || leave_return_stub());
}

/// It does what the stub's rules say, since those would be too slow for a deep recursion.
bool FrameWalk::leave_return_stub() {
    const Word stub = address_ / return_stub_spacing * return_stub_spacing;
    const std::size_t stack = native_conventions.stack_pointer;
    if (return_stub_has_pushed(address_ - stub)) registers_.set(stack, registers_.get(stack, sizeof(Word)));
    const std::optional<Word> distance = process_.read(stub + return_stub_distance);
    if (!distance) return false;
    return arrive(process_.read(stub + return_stub_anchor + static_cast<std::uint32_t>(*distance)),
                  std::nullopt);
}

bool FrameWalk::leave_any_frame() {
    if (is_outermost()) return false;
    if (stop_.kind == StopKind::undescribed) return leave_by_dry_run();
    if (arrival_ == Arrival::returning) return leave_by_rules();

    // Assembly code often pushes without telling the rules.
    registers_.set(native_conventions.instruction, address_);
    const Registers before = registers_;
    if (leave_by_rules()) return true;
    registers_ = before;
    return leave_by_dry_run();
}

bool FrameWalk::leave_by_rules() {
    const std::optional<Word> stack_before = registers_.get(native_conventions.stack_pointer);
    if (stop_.kind == StopKind::plain) return arrive(stop_.step.take(registers_, process_), stack_before);

    bool is_signal_frame = false;
    const std::optional<Word> stored = take_intricate_step(is_signal_frame);
    if (!stored || !is_signal_frame) return arrive(stored, stack_before);
    stop_ = process_.stop_at(*stored, Arrival::interrupted);
    address_ = *stored;
    arrival_ = Arrival::interrupted;
    return true;
}

[[gnu::noinline]] std::optional<Word> FrameWalk::take_intricate_step(bool& is_signal_frame) {
    const auto read_rules = [this]() -> std::optional<FrameRules> {
        if (stop_.kind == StopKind::signal_return)
            return native_conventions.signal_return_rules(process_.bytes_at(address_, longest_trampoline));
        const Word inside = arrival_ == Arrival::returning ? address_ - 1 : address_;
        const std::optional<FrameDescription> description = process_.description_at(inside);
        if (!description) return std::nullopt;
        return run_frame_program(*description, inside);
    };
    const std::optional<FrameRules> rules = read_rules();
    if (!rules) return std::nullopt;
    is_signal_frame = rules->signal_frame;
    note_vector_size(registers_);
    return take_step(*rules, native_conventions.stack_pointer, registers_, process_);
}

bool FrameWalk::leave_by_dry_run() {
    const std::optional<Word> stack_before = registers_.get(native_conventions.stack_pointer);
    const bool has_called = arrival_ == Arrival::returning;
    return arrive(dry_run_to_return(native_conventions, address_, has_called, registers_, process_),
                  stack_before);
}

bool FrameWalk::arrive(std::optional<Word> stored, std::optional<Word> stack_before) {
    // Every frame but an interrupted one takes up stack, so a walk cannot go round in a circle.
    const std::optional<Word> stack_after = registers_.get(native_conventions.stack_pointer);
    if (!stored || (was_interrupted() ? stack_after < stack_before : stack_after <= stack_before))
        return false;
    const Word address = without_signature(*stored);
    const FrameStop stop = process_.stop_at(address, Arrival::returning);
    if (stop.kind == StopKind::impossible) return false;
    address_ = address;
    arrival_ = Arrival::returning;
    stop_ = stop;
    return true;
}

bool FrameWalk::resume(Word return_address, const Registers& registers) {
    registers_ = registers;
    return arrive(return_address, std::nullopt);
}

}  // namespace mpiprof
