// perf's names for the events that the kernel offers on any CPU.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "wrappers/rundir/counter_code.hpp"

namespace mpiprof {

struct GenericEvent {
    std::string name;
    std::string alias;  ///< may be empty
    std::string description;
    CounterCode code;
    CountSource stand_in = CountSource::none;
    bool happens_in_kernel = false;  ///< a counter of user mode alone would always read 0
};

std::span<const GenericEvent> generic_events();
std::vector<std::string> generic_event_names();

/// Null where there is none. The second looks at the type and configuration only.
const GenericEvent* find_generic_event(std::string_view name);
const GenericEvent* find_generic_event(const CounterCode& code);

/// For a generic event's name, or a raw code such as r01c2.
std::optional<CounterCode> generic_or_raw_code(std::string_view name);

/// Whether it takes none of the CPU's few counters.
bool is_software_event(const CounterCode& code);

/// Whether it counts nanoseconds, in user and kernel mode alike.
bool is_clock_event(const CounterCode& code);

}  // namespace mpiprof
