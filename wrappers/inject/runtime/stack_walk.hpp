// Work in a process whose pointers and locks cannot be trusted, and above all the walk of the calling
// thread's stack by its call-frame information. A damaged stack ends the walk, and does no other harm.
#pragma once

#include <ucontext.h>

#include <array>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "wrappers/inject/runtime/interposed.hpp"

namespace mpiprof {

/// Runs `work`, and abandons it at its first bad access. With a patience, it is also abandoned when it is
/// found waiting for a lock after that long, or spins. Returns whether it came to its end.
MPIPROF_EXPORTED bool run_guarded(void (*work)(void*), void* argument, std::int64_t patience_ns);

template <class Work>
bool run_guarded(Work work, std::int64_t patience_ns = 0) {
    return run_guarded([](void* closure) { (*static_cast<Work*>(closure))(); }, &work, patience_ns);
}

std::optional<std::uint8_t> peek(std::uintptr_t address);

/// For the signal handler. Does not return where it abandons work; true where it has dealt with the signal.
bool guard_takes(const siginfo_t& info, ucontext_t& context);

/// Innermost first. Of an endless recursion it keeps both ends.
class WalkedStack {
public:
    static constexpr std::size_t inner_frames = 128;
    static constexpr std::size_t outer_frames = 64;

    struct Frame {
        std::uintptr_t address;
        bool is_return_address;
    };

    void add(Frame frame) { frames_[slot(depth_++)] = frame; }

    std::size_t size() const { return depth_ - omitted(); }
    Frame operator[](std::size_t kept) const {
        return frames_[slot(kept < inner_frames ? kept : kept + omitted())];
    }

    /// The number of frames that are left out behind the inner ones.
    std::size_t omitted() const { return depth_ > frames_.size() ? depth_ - frames_.size() : 0; }

    bool complete = false;  ///< it ends in the thread's first function

private:
    static std::size_t slot(std::size_t depth) {
        return depth < inner_frames ? depth : inner_frames + (depth - inner_frames) % outer_frames;
    }

    std::array<Frame, inner_frames + outer_frames> frames_{};
    std::size_t depth_ = 0;
};

/// Adds the frames outside the one that a signal interrupted at `interrupted`; all of them where that is 0.
void add_callers(std::uintptr_t interrupted, WalkedStack& stack);

/// The same where a call has gone to an address without code. For one thread at a time.
void add_wild_caller(mcontext_t& state, WalkedStack& stack);

/// The top of the outermost nearby frame of the function with this entry, or 0.
std::uintptr_t outermost_frame_of(std::uintptr_t function);

}  // namespace mpiprof
