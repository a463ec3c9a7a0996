// Counters on a process, its threads and its children: which events form ratios and so must be counted at the
// same time, and why a counter is unavailable.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "wrappers/counters/event.hpp"
#include "wrappers/rundir/count_record.hpp"
#include "wrappers/system/descriptor.hpp"

namespace mpiprof {

struct CountPlan {
    std::vector<Event> events;
    std::vector<std::size_t> groups;  ///< for each event, the place of the first one in its group
    std::vector<RatioRule> ratios;
};

/// Of the default events where `lists` is empty. Throws an Error for an event that this host lacks.
CountPlan plan_counts(std::span<const std::string> lists);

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
