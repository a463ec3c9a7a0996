// What probes and measured loops count into. One block serves all processes of a rank. shared_blocks.hpp says
// what holds for all such blocks.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace mpiprof {

enum class PatchOutcome : std::uint8_t { untried, applied, other_code, no_room, forbidden, may_be_running };

struct PatchSlot {
    std::atomic<PatchOutcome> outcome;
    std::atomic<bool> has_stopped_timing;
    std::atomic<std::uint64_t> untallied_calls;  ///< for which a thread had no tally

    // Of a loop.
    std::atomic<std::uint64_t> instances;   ///< that were followed from their entry to their exit
    std::atomic<std::uint64_t> iterations;  ///< of those
    std::atomic<std::uint64_t> disturbed;   ///< timings that a page fault or the scheduler has spoilt
};

/// A call of under 2^n nanoseconds, and at least half of that, is in class n. The last has no upper limit.
inline constexpr std::size_t duration_classes = 40;

/// One thread's calls of one function from one place.
struct ProbeTally {
    std::atomic<std::uint32_t> patch;  ///< set last
    std::uint32_t pid;
    std::uint64_t return_address;  ///< 0 where there was no room for it
    std::atomic<std::uint64_t> calls;
    std::atomic<std::uint64_t> wall_ns;  ///< without what recursive calls have added to any tally
    std::atomic<std::uint64_t> min_ns;
    std::atomic<std::uint64_t> max_ns;
    std::array<std::atomic<std::uint64_t>, duration_classes> timed;
};

/// Why a time is missing. They are negative, to stand in its place.
enum class ReplayFailure : std::int64_t {
    fault = -1,
    system_call = -2,
    other_course = -3,  ///< it made more or fewer iterations than the original
    timeout = -4,
    no_sandbox = -5,
    no_child = -6,
    pinned_memory = -7,
};

/// The picoseconds that one iteration of a loop took; 0 where that was not tried, or a ReplayFailure.
/// Runs store these, so add fields only at the end.
struct LoopSample {
    std::int64_t real = 0;  ///< in the program itself; all others are of a child process
    std::int64_t warm = 0;  ///< the original, repeated
    std::int64_t cold = 0;  ///< after its data was taken out of the caches
    std::int64_t warm_without_arithmetic = 0;
    std::int64_t cold_without_arithmetic = 0;
    std::int64_t without_memory = 0;
    std::int64_t in_cache = 0;
    std::int64_t rehearsed = 0;    ///< in the cache, and with branches that the processor has learnt
    std::int64_t chain_alone = 0;  ///< with its repeats
    std::int64_t without_division = 0;

    std::int64_t piece_ps = 0;  ///< the mean length of the real timings
    std::int64_t timer_ps = 0;  ///< what was taken off each
    std::int64_t stride = 0;    ///< the largest of those that were traced, in bytes
};

struct LoopSlot {
    std::atomic<std::uint32_t> patch;  ///< set last
    LoopSample sample;
};

struct PatchBlock {
    static constexpr const char* variable = "MPIPROF_PATCHES";

    /// Patch 0 is the runtime's own, with which it measures what a probe costs.
    static constexpr std::size_t most_patches = 1 << 15;

    bool fork_may_move_pinned_pages;

    std::atomic<std::uint32_t> tallies_taken;
    std::atomic<std::uint32_t> samples_taken;
    std::array<PatchSlot, most_patches> patches;
    std::array<LoopSlot, 2048> samples;
    std::array<ProbeTally, 1 << 15> tallies;
};

}  // namespace mpiprof
