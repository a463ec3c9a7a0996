// Runs the variants of a loop, from the state in which the program is about to enter it. They run in a child
// process that can change nothing but its own copy of the memory; see sandbox.hpp. Only for x86-64.
#pragma once

#include <span>

#include "wrappers/inject/probes/patches.hpp"

namespace mpiprof {

/// What a loop's code leaves on the program's stack when it calls the hook.
struct LoopFrame {
    static constexpr Word zero_flag = 1 << 6;
    static constexpr Word red_zone = 128;

    std::array<Word, 14> other_registers;
    Word rbp;
    Word flags;  ///< after an entry, zero leads to the plain loop, and non-zero to LoopData::next
    Word return_address;
    Word offset_and_event;  ///< the first is that of the return address in the code

    LoopEvent event() const { return static_cast<LoopEvent>(offset_and_event % loop_event_count); }
    bool is_exit() const { return event() != LoopEvent::entry; }
    Word stack_pointer() const { return reinterpret_cast<Word>(this + 1) + red_zone; }
};

struct PatchedLoop {
    Word code = 0;

    static PatchedLoop of(const LoopFrame& frame) {
        return {frame.return_address - frame.offset_and_event / loop_event_count};
    }

    std::uint32_t number() const { return reinterpret_cast<const CodeHead*>(code)->number; }
    const LoopHead& head() const { return *reinterpret_cast<const LoopHead*>(code + LoopHead::offset); }
    LoopData& data() const { return *reinterpret_cast<LoopData*>(code - sizeof(LoopData)); }
    Word offset_of(LoopVariant variant) const { return head().variants[static_cast<std::size_t>(variant)]; }
    bool has(LoopVariant variant) const { return offset_of(variant) != 0; }

    /// Lets the entry go on with that variant, for at most so many iterations.
    void choose(LoopFrame& entry, LoopVariant variant, std::int64_t limit) const {
        data().next = code + offset_of(variant);
        data().left = limit + 1;
        entry.flags &= ~LoopFrame::zero_flag;
    }

    /// At the exit. One that has reached its limit enters the loop again at once.
    bool has_reached_limit() const { return data().left == 0; }
    std::int64_t iterations(std::int64_t limit) const {
        return has_reached_limit() ? limit : limit + 1 - data().left;
    }
};

/// Nothing that comes before it in the program runs after it, and the other way round.
[[gnu::always_inline]] inline std::uint64_t read_ticks_in_order() {
    asm volatile("lfence" ::: "memory");
    const std::uint64_t ticks = read_ticks();
    asm volatile("lfence" ::: "memory");
    return ticks;
}

/// The sum of some timings.
struct LoopTiming {
    std::int64_t ticks = 0;
    std::int64_t iterations = 0;
    std::int64_t pieces = 0;  ///< instances, or parts of long ones

    std::int64_t ns() const {
        return static_cast<std::int64_t>(tick_rate.ns(static_cast<std::uint64_t>(ticks)));
    }

    void add(const LoopTiming& more) {
        ticks += more.ticks;
        iterations += more.iterations;
        pieces += more.pieces;
    }
};

inline constexpr std::size_t samples_per_round = 3;

/// A sample's timings add up to at least this.
inline constexpr std::int64_t sample_length_ns = 500'000;

/// Adds a sample for each of `real` to the block, and keeps the vector registers. False where another thread
/// is doing this just now.
bool replay_loop(LoopFrame& entry, std::span<const LoopTiming, samples_per_round> real);

/// In the child, the hook calls this in place of all else. It never returns for the loop that is replayed.
bool is_replaying();
void pass_to_replay(LoopFrame& frame, std::uint64_t ticks);

#pragma GCC visibility push(hidden)
extern "C" {

/// The hook in a loop's CodeHead, and what it calls.
void mpiprof_loop_entry();
void mpiprof_at_loop(LoopFrame* frame);

/// Lets the hook of that frame return. This returns when mpiprof_leave_program is called, with its argument.
LoopFrame* mpiprof_resume_program(LoopFrame* frame);
[[noreturn]] void mpiprof_leave_program(LoopFrame* frame);
}
#pragma GCC visibility pop

}  // namespace mpiprof
