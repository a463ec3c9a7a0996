// The events that this kernel describes under /sys: those of its PMUs, and tracepoints.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wrappers/rundir/counter_code.hpp"

namespace mpiprof {

inline constexpr const char* pmu_devices = "/sys/bus/event_source/devices";

/// `terms` is what stands between the slashes of msr/tsc/ or cpu/event=0x3c,umask=1/.
/// Nothing where the PMU or a term is unknown, or a value does not fit.
std::optional<CounterCode> encode_pmu_event(const std::filesystem::path& pmu, std::string_view terms);

/// Each as PMU/NAME/, sorted.
std::vector<std::string> list_pmu_events();

/// Nothing where there is none, or the user may not see it.
std::optional<CounterCode> find_tracepoint(std::string_view system, std::string_view name);

/// False in most virtual machines.
bool has_hardware_counters();

}  // namespace mpiprof
