#include "wrappers/inject/runtime/stack_walk.hpp"

#include <link.h>

#include <array>
#include <optional>
#include <utility>

#include "wrappers/inject/runtime/guard.hpp"
#include "wrappers/inject/runtime/loaded_objects.hpp"
#include "wrappers/inject/runtime/machine.hpp"
#include "wrappers/inject/runtime/patched_code.hpp"
#include "wrappers/inject/runtime/shared_slot.hpp"
#include "wrappers/unwind/conventions.hpp"
#include "wrappers/unwind/frame_walk.hpp"

namespace mpiprof {
namespace {

/// More than any signal handler nests.
constexpr int nearby_frames = 200;

/// Damaged signal frames may form a circle, and an unlimited stack may hold billions of frames.
constexpr std::size_t longest_walk = 1 << 25;

struct KnownStop {
    Word key;              ///< twice the address, plus 1 for a return address
    std::uint32_t object;  ///< its serial
    FrameStop stop;
};

constexpr unsigned stop_bits = 12;
constinit std::array<SharedSlot<KnownStop>, 1 << stop_bits> known_stops{};
static_assert(sizeof known_stops[0] == 64, "a frame costs one line of the CPU's cache");

/// For one walk, which must be guarded.
class OwnProcess final : public WalkedProcess {
public:
    OwnProcess() : WalkedProcess{own_memory_start, own_memory()} {}

    const LoadedCode* code_at(Word address) override {
        if (!object_.code.contains(address)) object_ = object_at(address).value_or(CodeObject{});
        return object_.serial != 0 ? &object_.code : nullptr;
    }

    /// A stop has two slots to choose from, so that two frames of a frequent stack do not evict each other.
    FrameStop stop_at(Word address, Arrival arrival) override {
        const Word returning = arrival == Arrival::returning ? 1 : 0;
        if (code_at(address - returning) == nullptr) return WalkedProcess::stop_at(address, arrival);
        const Word key = 2 * address + returning;
        const std::uint32_t object = object_.serial;
        const std::size_t first = key * 0x9e3779b97f4a7c15 >> (64 - stop_bits);
        const std::optional<KnownStop> in_first = known_stops[first].read();
        if (in_first && in_first->key == key && in_first->object == object) return in_first->stop;
        const std::optional<KnownStop> in_second = known_stops[first ^ 1].read();
        if (in_second && in_second->key == key && in_second->object == object) return in_second->stop;

        const FrameStop stop = WalkedProcess::stop_at(address, arrival);
        if (in_first) known_stops[first ^ 1].write(*in_first);
        known_stops[first].write({key, object, stop});
        return stop;
    }

private:
    bool is_loader(const LoadedCode& code) const override { return code.bias == _r_debug.r_ldbase; }

    CodeObject object_;
};

/// Goes on until the stack has that depth. Returns whether it is whole.
bool add_callers(FrameWalk& walk, FrameKeeper& kept, std::size_t depth) {
    while (kept.depth() < depth && walk.leave_frame()) kept.add(walk.instruction() + 1);
    return walk.is_outermost();
}

/// A recursion may be so deep that to walk it takes longer than the time between two samples. So each thread
/// remembers a frame near the outer end of such a stack, and later samples go on from there.
class DeepStack {
public:
    /// No walk of up to this many frames is cut short.
    static constexpr std::size_t depth = 8192;

    /// For a walk that has reached that depth.
    bool add_outer_callers(OwnProcess& process, FrameWalk& walk, FrameKeeper& kept) {
        if (bookmark_.stack > Bookmark::of(walk).stack && still_leads_out(process)) {
            FrameWalk outer = bookmark_.walk(process);
            return add_callers(outer, kept, longest_walk);
        }
        if (debt_ > 0) {
            --debt_;
            return false;
        }
        const bool is_whole = walk_on(walk, kept);
        debt_ = kept.depth() / depth - 1;
        return is_whole;
    }

private:
    struct Bookmark {
        Word instruction = 0;
        Word stack = 0;
        std::optional<Word> frame_pointer;

        static Bookmark of(const FrameWalk& walk) {
            return {walk.instruction(), walk.registers().get(native_conventions.stack_pointer).value_or(0),
                    walk.registers().get(native_conventions.frame_pointer)};
        }

        FrameWalk walk(OwnProcess& process) const {
            Registers registers;
            registers.set(native_conventions.stack_pointer, stack);
            registers.set(native_conventions.frame_pointer, frame_pointer);
            return {process, registers, instruction};
        }
    };

    /// Keeps the last bookmark but one, so that enough frames lie outside it to fill their room.
    bool walk_on(FrameWalk& walk, FrameKeeper& kept) {
        const std::size_t stride = kept.outer_room();
        Bookmark earlier;
        Bookmark later;
        std::size_t later_depth = 0;
        do {
            earlier = std::exchange(later, Bookmark::of(walk));
            later_depth = kept.depth();
        } while (!add_callers(walk, kept, later_depth + stride) && kept.depth() == later_depth + stride &&
                 later_depth < longest_walk);
        bookmark_ = walk.is_outermost() ? earlier : Bookmark{};
        frames_outside_ = kept.depth() - later_depth + stride;
        return walk.is_outermost();
    }

    /// The thread may have left that frame since, and the stack may even be another coroutine's.
    bool still_leads_out(OwnProcess& process) const {
        bool is_whole = false;
        run_guarded([&] {
            FrameWalk walk = bookmark_.walk(process);
            std::size_t frames = 0;
            while (frames <= frames_outside_ && walk.leave_frame()) ++frames;
            is_whole = walk.is_outermost() && frames == frames_outside_;
        });
        return is_whole;
    }

    Bookmark bookmark_;
    std::size_t frames_outside_ = 0;
    std::size_t debt_ = 0;  ///< the samples that must pass before the next long walk
};

constinit thread_local DeepStack deep_stack;

enum class WalkGoal { sample, every_frame };

WalkedStack walk_from(const Registers& registers, Word instruction, FrameKeeper& kept, WalkGoal goal) {
    bool whole = false;
    Word function = 0;
    run_guarded([&] {
        OwnProcess process;
        FrameWalk walk{process, registers, instruction};
        function = walk.function();
        whole = add_callers(walk, kept, goal == WalkGoal::sample ? DeepStack::depth : longest_walk);
        if (!whole && goal == WalkGoal::sample && kept.depth() == DeepStack::depth)
            whole = deep_stack.add_outer_callers(process, walk, kept);
    });
    WalkedStack stack = kept.finish(whole);
    stack.function = function;
    return stack;
}

}  // namespace

WalkedStack walk_interrupted(const ucontext_t& context, std::span<Word> room) {
    const Word instruction = before_patching(machine::instruction_pointer(context.uc_mcontext));
    FrameKeeper kept{room};
    kept.add(instruction);
    return walk_from(machine::registers_of(context.uc_mcontext), instruction, kept, WalkGoal::sample);
}

WalkedStack walk_crashed(const ucontext_t& context, bool is_wild, std::span<Word> room) {
    const Word instruction = before_patching(machine::instruction_pointer(context.uc_mcontext));
    Registers registers = machine::registers_of(context.uc_mcontext);
    FrameKeeper kept{room};
    kept.add(instruction);
    if (!is_wild) return walk_from(registers, instruction, kept, WalkGoal::every_frame);

    // No table describes the address that the call has reached, so the walk begins in the moment before it.
    Word return_address = 0;
    run_guarded([&] { return_address = machine::undo_call(context.uc_mcontext, registers); });
    if (return_address == 0) return kept.finish(false);
    kept.add(return_address);
    return walk_from(registers, return_address - 1, kept, WalkGoal::every_frame);
}

WalkedStack walk_from_here(std::span<Word> room) {
    Registers registers;
    const Word instruction = machine::capture_registers(registers);
    FrameKeeper kept{room};
    kept.add(instruction);
    return walk_from(registers, instruction, kept, WalkGoal::every_frame);
}

Word outermost_frame_of(Word function) {
    Word top = 0;
    run_guarded([&] {
        Registers registers;
        const Word instruction = machine::capture_registers(registers);
        OwnProcess process;
        FrameWalk walk{process, registers, instruction};
        for (int steps = 0; steps < nearby_frames; ++steps) {
            const bool matches = walk.function() == function;
            if (!walk.leave_frame()) break;
            if (matches) top = walk.registers().get(native_conventions.stack_pointer).value_or(0);
        }
    });
    return top;
}

}  // namespace mpiprof
