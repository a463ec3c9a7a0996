// Counters on a process, its threads and its children; and why one cannot be had.
#pragma once

#include <optional>
#include <vector>

#include "wrappers/counters/count_plan.hpp"
#include "wrappers/system/descriptor.hpp"

namespace mpiprof {

struct Counter {
    std::string name;
    CounterCode code;  ///< as it was opened
    CountSource source = CountSource::none;
    OwnedDescriptor descriptor;
    std::size_t leader = 0;  ///< the place of the counter that leads its group
    bool user_only = false;  ///< the kernel's part was asked for, and is not allowed
    Problem obstacle;        ///< why it has no source; `what` completes "X is unavailable: "

    /// Of a counter whose source is perf_event.
    std::optional<CounterReading> read() const;
};

enum class CountFrom { exec, request };

/// One for each event, whether or not it can be counted.
std::vector<Counter> open_counters(const CountPlan& plan, pid_t process, CountFrom start);

/// Returns when every thread's counters have switched.
void enable_counters(std::span<const Counter> counters, bool enabled);

/// Whether this user can count the event here.
Counter try_counter(const Event& event);

}  // namespace mpiprof
