#include "wrappers/inject/runtime/stack_walk.hpp"

#include <unwind.h>

#include "wrappers/inject/runtime/fault_guard.hpp"
#include "wrappers/inject/runtime/kernel_signals.hpp"
#include "wrappers/inject/runtime/machine.hpp"

namespace mpiprof {
namespace {

/// More than any signal handler nests.
constexpr int nearby_frames = 200;

/// A damaged stack may be a circle, and an unlimited one may hold billions of frames.
constexpr std::int64_t longest_walk_ns = 1'000'000'000;
constexpr std::size_t frames_between_clocks = 4096;

/// Calls `visit` for each frame until it returns false.
template <class Visit>
void for_each_frame(Visit visit) {
    const auto step = [](_Unwind_Context* frame, void* closure) {
        return (*static_cast<Visit*>(closure))(frame) ? _URC_NO_REASON : _URC_END_OF_STACK;
    };
    // The unwinder may take the loader's lock, whose holder may never let go.
    run_guarded([&] { _Unwind_Backtrace(step, &visit); }, longest_walk_ns);
}

}  // namespace

void add_callers(std::uintptr_t interrupted, WalkedStack& stack) {
    const std::int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + longest_walk_ns;
    bool arrived = interrupted == 0;
    std::size_t steps = 0;
    for_each_frame([&](_Unwind_Context* frame) {
        int is_exact = 0;
        const std::uintptr_t address = _Unwind_GetIPInfo(frame, &is_exact);
        stack.complete = arrived && address == 0;
        if (arrived && address != 0) stack.add({address, is_exact == 0});
        arrived = arrived || (is_exact != 0 && address == interrupted);
        return address != 0 &&
               (++steps % frames_between_clocks != 0 || clock_ns(CLOCK_MONOTONIC) < deadline_ns);
    });
}

/// No table describes the address that the call has reached. The unwinder reads the interrupted state from
/// the signal's context, so it is shown the moment before the call.
void add_wild_caller(mcontext_t& state, WalkedStack& stack) {
    static constinit mcontext_t original{};  // too large for a small signal stack; one thread walks
    original = state;
    bool undone = false;
    run_guarded([&] { undone = machine::undo_call(state); });
    if (undone) {
        stack.add({machine::instruction_pointer(state), false});
        add_callers(machine::instruction_pointer(state), stack);
    }
    state = original;
}

std::uintptr_t outermost_frame_of(std::uintptr_t function) {
    std::uintptr_t top = 0;
    bool callee_matched = false;
    int steps = 0;
    for_each_frame([&](_Unwind_Context* frame) {
        // What the unwinder calls a frame's CFA is the top of its callee's frame.
        if (callee_matched) top = _Unwind_GetCFA(frame);
        callee_matched = _Unwind_GetRegionStart(frame) == function;
        return ++steps < nearby_frames;
    });
    return top;
}

}  // namespace mpiprof
