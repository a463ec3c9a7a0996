// An event as the kernel knows it, and where else a count can come from. Plain data: it is shared with
// the code inside the program.
#pragma once

#include <sys/resource.h>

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

/// What the kernel accounts for every process, whether or not it allows counters.
struct Usage {
    std::int64_t cpu_ns = 0;
    std::int64_t minor_faults = 0;
    std::int64_t major_faults = 0;
    std::int64_t context_switches = 0;

    static Usage from(const rusage& used) {
        const auto nanoseconds = [](timeval time) {
            return time.tv_sec * 1'000'000'000 + time.tv_usec * 1000;
        };
        return {nanoseconds(used.ru_utime) + nanoseconds(used.ru_stime), used.ru_minflt, used.ru_majflt,
                used.ru_nvcsw + used.ru_nivcsw};
    }

    /// `who` is RUSAGE_SELF or its like.
    static Usage of(int who) {
        rusage used{};
        getrusage(who, &used);
        return from(used);
    }

    Usage operator+(const Usage& other) const {
        return {cpu_ns + other.cpu_ns, minor_faults + other.minor_faults, major_faults + other.major_faults,
                context_switches + other.context_switches};
    }

    /// What was added since `earlier`. Another process may have given that, so nothing goes below 0.
    Usage since(const Usage& earlier) const {
        const auto grown = [&](std::int64_t Usage::*field) {
            return this->*field > earlier.*field ? this->*field - earlier.*field : 0;
        };
        return {grown(&Usage::cpu_ns), grown(&Usage::minor_faults), grown(&Usage::major_faults),
                grown(&Usage::context_switches)};
    }

    std::int64_t count(CountSource source) const {
        switch (source) {
            case CountSource::cpu_time: return cpu_ns;
            case CountSource::faults: return minor_faults + major_faults;
            case CountSource::minor_faults: return minor_faults;
            case CountSource::major_faults: return major_faults;
            case CountSource::context_switches: return context_switches;
            default: return 0;
        }
    }
};

}  // namespace mpiprof
