// An event as the kernel knows it, and where else a count can come from. Plain data: it is shared with
// the code inside the program.
#pragma once

#include <cstdint>

namespace mpiprof {

struct CounterCode {
    std::uint32_t type = 0;
    std::uint64_t config = 0;
    std::uint64_t config1 = 0;
    std::uint64_t config2 = 0;
    bool exclude_user = false;
    bool exclude_kernel = false;

    bool operator==(const CounterCode&) const = default;
};

enum class CountSource : std::uint8_t {
    none,
    perf_event,
    wall_clock,
    // What getrusage tells stands in where the kernel allows no counter.
    cpu_time,
    faults,
    minor_faults,
    major_faults,
    context_switches,
};

/// A multiplexed counter runs for only a part of the time that it is enabled.
struct CounterReading {
    std::uint64_t value = 0;
    std::uint64_t enabled_ns = 0;
    std::uint64_t running_ns = 0;
};

}  // namespace mpiprof
