// The sums of a rank's marked regions. They lie in memory that mpiprof-rank shares with the program's
// processes, so that they outlive any of them, however it ends.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>

#include "wrappers/counters/counter_code.hpp"

namespace mpiprof {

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
