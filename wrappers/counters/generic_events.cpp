#include <linux/perf_event.h>

#include <algorithm>
#include <array>

#include "wrappers/counters/event.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

void add_cache_events(std::vector<GenericEvent>& events) {
    using Names = std::pair<std::string, std::string>;
    // Both in the order of the kernel's numbers.
    const std::array caches{Names{"L1-dcache", "the first-level data cache"},
                            Names{"L1-icache", "the first-level instruction cache"},
                            Names{"LLC", "the last-level cache"},
                            Names{"dTLB", "the data TLB"},
                            Names{"iTLB", "the instruction TLB"},
                            Names{"branch", "the branch predictor"},
                            Names{"node", "the local NUMA node's memory"}};
    const std::array operations{Names{"load", "loads"}, Names{"store", "stores"},
                                Names{"prefetch", "prefetches"}};
    for (std::uint64_t cache = 0; cache < caches.size(); ++cache) {
        const auto& [prefix, place] = caches[cache];
        const bool only_loads = cache == PERF_COUNT_HW_CACHE_L1I || cache == PERF_COUNT_HW_CACHE_ITLB ||
                                cache == PERF_COUNT_HW_CACHE_BPU;
        for (std::uint64_t operation = 0; operation < (only_loads ? 1 : operations.size()); ++operation) {
            const auto& [one, many] = operations[operation];
            const std::uint64_t accesses = cache | operation << 8;
            const std::uint64_t misses = accesses | PERF_COUNT_HW_CACHE_RESULT_MISS << 16;
            events.push_back(
                {prefix + '-' + many, "", many + " that reach " + place, {PERF_TYPE_HW_CACHE, accesses}});
            events.push_back({prefix + '-' + one + "-misses",
                              "",
                              many + " that miss " + place,
                              {PERF_TYPE_HW_CACHE, misses}});
        }
    }
}

std::vector<GenericEvent> list_generic_events() {
    using enum CountSource;
    const auto software = [](std::uint64_t config) { return CounterCode{PERF_TYPE_SOFTWARE, config}; };
    const auto hardware = [](std::uint64_t config) { return CounterCode{PERF_TYPE_HARDWARE, config}; };
    std::vector<GenericEvent> events{
        {"task-clock", "", "time on a CPU", software(PERF_COUNT_SW_TASK_CLOCK), cpu_time},
        {"cpu-clock", "", "time on a CPU, by that CPU's timer", software(PERF_COUNT_SW_CPU_CLOCK), cpu_time},
        {"page-faults", "faults", "page faults", software(PERF_COUNT_SW_PAGE_FAULTS), faults},
        {"minor-faults", "", "page faults served from memory", software(PERF_COUNT_SW_PAGE_FAULTS_MIN),
         minor_faults},
        {"major-faults", "", "page faults that waited for a disk", software(PERF_COUNT_SW_PAGE_FAULTS_MAJ),
         major_faults},
        {"context-switches", "cs", "times that a thread left its CPU",
         software(PERF_COUNT_SW_CONTEXT_SWITCHES), context_switches, true},
        {"cpu-migrations", "migrations", "times that a thread moved to another CPU",
         software(PERF_COUNT_SW_CPU_MIGRATIONS), none, true},
        {"alignment-faults", "", "unaligned accesses that the kernel handled",
         software(PERF_COUNT_SW_ALIGNMENT_FAULTS)},
        {"emulation-faults", "", "instructions that the kernel emulated",
         software(PERF_COUNT_SW_EMULATION_FAULTS)},
        {"cycles", "cpu-cycles", "cycles, at the current clock rate", hardware(PERF_COUNT_HW_CPU_CYCLES)},
        {"instructions", "", "instructions completed", hardware(PERF_COUNT_HW_INSTRUCTIONS)},
        {"branches", "branch-instructions", "branches completed",
         hardware(PERF_COUNT_HW_BRANCH_INSTRUCTIONS)},
        {"branch-misses", "", "branches mispredicted", hardware(PERF_COUNT_HW_BRANCH_MISSES)},
        {"cache-references", "", "accesses to a cache: which one depends on the CPU",
         hardware(PERF_COUNT_HW_CACHE_REFERENCES)},
        {"cache-misses", "", "misses of that cache", hardware(PERF_COUNT_HW_CACHE_MISSES)},
        {"stalled-cycles-frontend", "idle-cycles-frontend", "cycles spent waiting for instructions",
         hardware(PERF_COUNT_HW_STALLED_CYCLES_FRONTEND)},
        {"stalled-cycles-backend", "idle-cycles-backend", "cycles spent waiting for data or a unit",
         hardware(PERF_COUNT_HW_STALLED_CYCLES_BACKEND)},
        {"ref-cycles", "", "cycles, at a constant clock rate", hardware(PERF_COUNT_HW_REF_CPU_CYCLES)},
        {"bus-cycles", "", "cycles of the bus", hardware(PERF_COUNT_HW_BUS_CYCLES)}};
    add_cache_events(events);
    return events;
}

template <class Matches>
const GenericEvent* first_generic_event(Matches matches) {
    const auto found = std::ranges::find_if(generic_events(), matches);
    return found != generic_events().end() ? &*found : nullptr;
}

}  // namespace

std::span<const GenericEvent> generic_events() {
    static const std::vector<GenericEvent> events = list_generic_events();
    return events;
}

std::vector<std::string> generic_event_names() {
    std::vector<std::string> names;
    for (const GenericEvent& event : generic_events()) names.push_back(event.name);
    return names;
}

const GenericEvent* find_generic_event(std::string_view name) {
    return first_generic_event([&](const GenericEvent& event) {
        return event.name == name || (!name.empty() && event.alias == name);
    });
}

const GenericEvent* find_generic_event(const CounterCode& code) {
    return first_generic_event([&](const GenericEvent& event) {
        return event.code == CounterCode{code.type, code.config};
    });
}

std::optional<CounterCode> generic_or_raw_code(std::string_view name) {
    if (const GenericEvent* generic = find_generic_event(name)) return generic->code;
    const auto raw = name.starts_with('r') ? parse_integer<std::uint64_t>(name.substr(1), 16) : std::nullopt;
    return raw ? std::optional{CounterCode{PERF_TYPE_RAW, *raw}} : std::nullopt;
}

bool is_software_event(const CounterCode& code) {
    return code.type == PERF_TYPE_SOFTWARE || code.type == PERF_TYPE_TRACEPOINT;
}

bool is_clock_event(const CounterCode& code) {
    const GenericEvent* const generic = find_generic_event(code);
    return generic != nullptr && generic->stand_in == CountSource::cpu_time;
}

}  // namespace mpiprof
