// Each CPU's own events by name. The only user of libpfm4, which is loaded at the first call.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "wrappers/message/problem.hpp"
#include "wrappers/rundir/counter_code.hpp"

namespace mpiprof {

struct UnitMask {
    std::string name;
    std::string description;
    std::uint64_t bits = 0;  ///< as OProfile and the vendors' manuals write them
    bool is_default = false;
};

struct CpuEvent {
    std::string pmu;
    std::string name;
    std::string description;
    std::vector<UnitMask> masks;  ///< without those that only rename another
};

struct Pmu {
    std::string name;
    std::string description;
    bool is_present = false;
    bool is_core = false;  ///< it counts for threads, and not for a whole socket
};

struct CpuEncoding {
    std::optional<CounterCode> code;
    std::string text;  ///< the name with all its masks and modifiers; without a code, the reason
};

/// Why the functions below know nothing, if so.
std::optional<Problem> find_missing_catalogue();

/// Lets the functions below serve CPUs that are not this host's. It must be the first call.
void admit_absent_pmus();

/// The hardware's, without libpfm4's copy of perf's generic events.
std::vector<Pmu> known_pmus();
std::vector<CpuEvent> events_of_pmu(const std::string& pmu);

/// `name` is NAME or PMU::NAME, in any case.
std::optional<CpuEvent> find_cpu_event(const std::string& name);

/// `spec` may have masks and modifiers too.
CpuEncoding encode_cpu_event(const std::string& spec);

}  // namespace mpiprof
