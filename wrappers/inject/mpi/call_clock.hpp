// CLOCK_MONOTONIC for one thread, at half the cost. Two readings lie between the arrival of a message and the
// sending of its answer, and they are most of what mpiprof adds there.
//
// On x86-64 it reads the real clock a few times in a millisecond, and the processor's cycle counter in
// between. It trusts the counter only while two measurements of its rate agree, and never for longer than
// that part of a millisecond. So a counter that drifts, or differs between cores, does no harm.
#pragma once

#include <algorithm>
#include <cstdint>

#include "wrappers/inject/runtime/kernel_signals.hpp"

namespace mpiprof {

#if defined(__x86_64__)

class CallClock {
public:
    /// It never goes back.
    std::int64_t now_ns() {
        const std::uint64_t cycles = __builtin_ia32_rdtsc() - anchor_.cycles;
        const std::int64_t ns = cycles < trusted_cycles_
                                    ? anchor_.ns + static_cast<std::int64_t>(cycles * rate_ >> rate_bits)
                                    : read_real_clock();
        return last_ns_ = std::max(last_ns_, ns);
    }

private:
    static constexpr unsigned rate_bits = 24;

    struct Reading {
        std::uint64_t cycles = 0;
        std::int64_t ns = 0;
    };

    [[gnu::cold, gnu::noinline]] std::int64_t read_real_clock() {
        constexpr std::uint64_t slowest_reading_cycles = 2000;  // a slower one was interrupted
        constexpr std::int64_t rate_interval_ns = 2'000'000;
        const std::uint64_t before = __builtin_ia32_rdtsc();
        const std::int64_t ns = quick_clock_ns(CLOCK_MONOTONIC);
        const std::uint64_t cycles = __builtin_ia32_rdtsc() - before;
        if (cycles > slowest_reading_cycles) return ns;
        anchor_ = {before + cycles / 2, ns};
        if (ns - measured_.ns >= rate_interval_ns) measure_rate();
        return ns;
    }

    void measure_rate() {
        constexpr std::uint64_t longest_trust_cycles = 1 << 20;
        const std::uint64_t cycles = std::max<std::uint64_t>(anchor_.cycles - measured_.cycles, 1);
        const std::uint64_t rate =
            (static_cast<std::uint64_t>(anchor_.ns - measured_.ns) << rate_bits) / cycles;
        const bool agrees = std::max(rate, rate_) - std::min(rate, rate_) < rate / 4096;
        trusted_cycles_ = agrees ? longest_trust_cycles : 0;
        rate_ = rate;
        measured_ = anchor_;
    }

    Reading anchor_;
    std::uint64_t trusted_cycles_ = 0;
    std::uint64_t rate_ = 0;  ///< nanoseconds in a cycle, with `rate_bits` behind the point
    std::int64_t last_ns_ = 0;
    Reading measured_;
};

#else

/// Some kernels for AArch64 end a process that reads the counter itself.
struct CallClock {
    static std::int64_t now_ns() { return quick_clock_ns(CLOCK_MONOTONIC); }
};

#endif

}  // namespace mpiprof
