// From an event's name, in any of the spellings that --event takes, to its code on this host.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "wrappers/counters/unit_masks.hpp"
#include "wrappers/rundir/counter_code.hpp"

namespace mpiprof {

struct Event {
    std::string name;  ///< as the user wrote it
    CounterCode code;
    std::optional<std::uint64_t> period;  ///< OProfile's count
    std::optional<CpuEvent> cpu_event;    ///< where libpfm4 gave the code
    MaskMeaning masks;
};

/// Nothing for an unknown name. Throws an Error for a known one with a wrong mask or modifier.
std::optional<Event> find_event(std::string_view spec);

/// Throws an Error with the nearest names instead.
Event resolve_event(std::string_view spec);

}  // namespace mpiprof
