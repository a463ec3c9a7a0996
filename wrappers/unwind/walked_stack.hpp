// The result of a walk. Of a stack that is deeper than the room for it, both ends are kept.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "wrappers/unwind/thread_state.hpp"

namespace mpiprof {

struct WalkedStack {
    /// Innermost first. The first is where the thread stands. Each other lies one byte behind its
    /// instruction, as a return address does, also where a signal left it.
    std::span<const Word> frames;

    std::size_t omitted = 0;     ///< frames that are left out of the middle
    std::size_t omitted_at = 0;  ///< the number of frames before them
    bool whole = false;          ///< it ends in the first function of its thread or coroutine
    Word function = 0;           ///< where the innermost function begins; 0 without call-frame information
};

/// Keeps the innermost frames in two thirds of its room, and the outermost in the rest.
class FrameKeeper {
public:
    /// For at least three frames.
    explicit FrameKeeper(std::span<Word> room) : room_{room}, inner_{room.size() - room.size() / 3} {}

    std::size_t depth() const { return depth_; }
    std::size_t outer_room() const { return room_.size() - inner_; }

    void add(Word frame) {
        if (next_ == room_.size()) next_ = inner_;
        room_[next_++] = frame;
        ++depth_;
    }

    /// Only once.
    WalkedStack finish(bool whole) {
        if (depth_ <= room_.size()) return {.frames = room_.first(depth_), .whole = whole};
        std::rotate(room_.data() + inner_, room_.data() + next_, room_.data() + room_.size());
        return {.frames = room_, .omitted = depth_ - room_.size(), .omitted_at = inner_, .whole = whole};
    }

private:
    std::span<Word> room_;
    std::size_t inner_;
    std::size_t next_ = 0;
    std::size_t depth_ = 0;
};

}  // namespace mpiprof
