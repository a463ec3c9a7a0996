// The calling thread's stack, by its call-frame information. A damaged stack ends the walk, and no more.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "wrappers/inject/crash/delivery.hpp"

namespace mpiprof {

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

/// From the instruction that `delivery` interrupted; without one, from here.
void walk_stack(const Delivery* delivery, WalkedStack& stack);

/// The top of the outermost nearby frame of the function with this entry, or 0.
std::uintptr_t outermost_frame_of(std::uintptr_t function);

}  // namespace mpiprof
