// Single instances of collectives and messages, on their way from the program to mpiprof-rank. The report
// matches them across ranks, and so learns who waited for whom.
//
// Only a sample is kept, and all ranks choose the same one without talking to each other. Both ends of a
// message, and all members of a collective, give it the same number, and the number gives the same draw
// between 0 and 1. An instance is kept if its span, the time since the one before it, is at least that part
// of a threshold. The span is about the same on all ranks, and no wait is longer. So the sample follows the
// time and not the count: one long wait among a million short calls is always kept.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "wrappers/rundir/mpi_functions.hpp"

namespace mpiprof {

enum class InstanceKind : std::uint8_t {
    collective,
    send,
    receive,
    probe,  ///< it found a message, and has the number that the receive will get
};

/// A moment in the life of one thread.
struct ThreadMoment {
    std::int64_t ns = 0;      ///< by CLOCK_MONOTONIC
    std::int64_t mpi_ns = 0;  ///< the thread's time in MPI until then
};

/// Whether no member can leave the collective before all have started it.
constexpr bool needs_all_members(MpiFunction function, bool has_data) {
    using enum MpiFunction;
    switch (function) {
        case Barrier:
        case Ibarrier: return true;
        case Allreduce:
        case Iallreduce:
        case Allgather:
        case Iallgather:
        case Alltoall:
        case Ialltoall: return has_data;
        default: return false;
    }
}

/// Says where the spans begin in one sequence: of a communicator's collectives, or of the messages to or from
/// one peer. It starts as zeros.
///
/// A span begins where the instance before it ended. But a rank that is late for a call in which nobody waits
/// for it, is as late for one that follows at once. So a few of those share the span.
class SpanStart {
public:
    ThreadMoment of_next(ThreadMoment started) const {
        const bool follows_at_once = outside_between(last_end_, started) < step_ns_ / 16;
        return follows_at_once && sharers_left_ > 0 ? last_since_ : last_end_;
    }

    void note_end(ThreadMoment since, ThreadMoment end, bool has_synchronized = false) {
        const bool was_shared = since.ns == last_since_.ns && sharers_left_ > 0;
        sharers_left_ = has_synchronized ? 0 : was_shared ? sharers_left_ - 1 : most_sharers;
        step_ns_ = outside_between(since, end);
        last_since_ = since;
        last_end_ = end;
    }

    std::int64_t last_end_ns() const { return last_end_.ns; }

private:
    static constexpr int most_sharers = 3;

    static std::int64_t outside_between(ThreadMoment from, ThreadMoment to) {
        return to.ns - from.ns - (to.mpi_ns - from.mpi_ns);
    }

    ThreadMoment last_since_;
    ThreadMoment last_end_;
    std::int64_t step_ns_ = 0;
    int sharers_left_ = 0;
};

/// One rank's part in a collective, or one end of a message.
struct MpiInstance {
    InstanceKind kind{};
    bool is_of_main_thread = true;
    bool has_data = false;           ///< the rank received or sent at least one byte
    MpiFunction operation{};         ///< the function that started it
    std::int32_t peer = 0;           ///< the other end's world rank; for a collective, the number of members
    std::int32_t tag = 0;            ///< of a message
    std::uint64_t communicator = 0;  ///< the same on all members, and on no other communicator
    std::uint64_t number = 0;        ///< in its sequence, from 1
    std::uint64_t site = 0;          ///< the MpiSite of the call that completed it

    ThreadMoment since;        ///< see SpanStart
    ThreadMoment started;      ///< when the call that started it began
    ThreadMoment entered;      ///< when the call or polling loop that completed it began
    std::int64_t left_ns = 0;  ///< when that call returned
};

/// Thresholds are powers of two of nanoseconds, and a level is the exponent.
inline constexpr unsigned lowest_level = 16;
inline constexpr unsigned highest_level = 56;

/// The rule of thinning. The multiples of the golden ratio spread evenly over every period of a program.
constexpr bool is_kept(std::uint64_t number, std::int64_t span_ns, unsigned level) {
    return span_ns > static_cast<std::int64_t>(number * 0x9e3779b97f4a7c15 >> (64 - level));
}

/// Part of the block that a process shares with mpiprof-rank. It starts as zeros. Any thread may add to it.
struct InstanceRing {
    static constexpr std::size_t size = 4096;

    /// So many unread instances double the threshold, since mpiprof-rank looks only now and then.
    static constexpr std::size_t burst = 256;

    struct Slot {
        std::atomic<std::uint64_t> position;  ///< plus 1; written after the instance
        MpiInstance instance;
    };

    /// Above the lowest level; for collectives and for messages. Both sides raise them.
    std::array<std::atomic<std::uint32_t>, 2> raised;
    alignas(64) std::array<std::atomic<std::uint32_t>, 2> unread;
    std::atomic<std::uint64_t> claimed;
    std::atomic<std::uint64_t> read;
    std::array<Slot, size> slots;

    static constexpr std::size_t pool_of(InstanceKind kind) {
        return kind == InstanceKind::collective ? 0 : 1;
    }

    unsigned level(std::size_t pool) const {
        return lowest_level +
               std::min(raised[pool].load(std::memory_order_relaxed), highest_level - lowest_level);
    }

    /// The span is `left_ns - since.ns`.
    bool wants(InstanceKind kind, std::uint64_t number, std::int64_t span_ns) const {
        return is_kept(number, span_ns, level(pool_of(kind)));
    }

    /// A full ring drops the instance. The other ranks' parts of it then find no match, and do not count.
    void add(const MpiInstance& instance) {
        const std::size_t pool = pool_of(instance.kind);
        std::uint64_t position = claimed;
        do {
            if (position - read >= size) return;
        } while (!claimed.compare_exchange_weak(position, position + 1));
        slots[position % size].instance = instance;
        slots[position % size].position.store(position + 1, std::memory_order_release);
        if (++unread[pool] % burst == 0) ++raised[pool];
    }
};

}  // namespace mpiprof
