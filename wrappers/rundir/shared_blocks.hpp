// The blocks of memory that mpiprof-rank shares with the program's processes. The program only counts into
// them. mpiprof-rank saves them, so the counts outlive a process however it ends.
//
// A block starts as zeros. Its `variable` is set where the rank offers it, and is also the name by which a
// process asks for it. The program can overwrite a block like any of its memory, so readers trust nothing.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "wrappers/rundir/counter_code.hpp"

namespace mpiprof {

/// For a count on which no other value depends.
inline constexpr auto relaxed = std::memory_order_relaxed;

/// Whether the rank is being measured. One for the rank.
struct PauseBlock {
    static constexpr const char* variable = "MPIPROF_PAUSE";

    /// Rises by one at each switch, so an odd number means paused.
    std::atomic<std::uint64_t> switches;

    bool under_callgrind;  ///< each process switches its own instrumentation
    bool started_paused;
    std::atomic<bool> stopped;  ///< the recording has ended, and nothing resumes it

    bool is_paused() const { return switches % 2 == 1; }
};

/// With the wall time.
inline constexpr std::size_t most_counted_events = 64;
inline constexpr std::size_t most_regions = 2048;
inline constexpr std::size_t deepest_region = 64;

struct RegionEvent {
    CounterCode code;
    CountSource source;
    std::size_t leader;  ///< the place of the event that leads its group
};

struct RegionSum {
    std::atomic<std::uint64_t> value;
    std::atomic<std::uint64_t> enabled_ns;
    std::atomic<std::uint64_t> running_ns;
    std::atomic<std::uint64_t> overhead;
};

/// One name inside one parent. All threads and processes add to it.
struct RegionSlot {
    std::atomic<std::uint32_t> number;  ///< in the order of first use, from 1; set after the name and parent
    std::uint32_t parent;               ///< its place plus 1; 0 for an outermost region
    std::array<char, 128> name;
    std::atomic<std::uint64_t> open_calls;  ///< begun and not ended
    std::atomic<std::uint64_t> stray_ends;
    std::atomic<std::uint64_t> calls;
    std::atomic<std::uint64_t> threads;
    std::atomic<std::uint64_t> lost_events;  ///< a bit for each event that some call could not read
    std::array<RegionSum, most_counted_events> sums;
};

/// The sums of the marked regions. One for the rank.
struct RegionBlock {
    static constexpr const char* variable = "MPIPROF_REGIONS";

    std::size_t event_count;
    std::array<RegionEvent, most_counted_events> events;

    std::atomic<std::uint32_t> regions;
    std::atomic<bool> overflowed;  ///< a region found no slot, or lay too deep
    std::atomic<int> counter_error;

    /// A hash table, 0 where free. It is apart from the slots, whose pages stay untouched until needed.
    std::array<std::atomic<std::uint64_t>, most_regions> keys;
    std::array<RegionSlot, most_regions> slots;
};

}  // namespace mpiprof
