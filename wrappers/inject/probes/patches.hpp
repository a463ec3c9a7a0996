// This folder patches the program's code in memory, for --probe and `loops --measure`. patches.cpp applies
// what mpiprof-rank hands over for each loaded file; wrappers/rundir/patch_code.hpp describes a patch. The
// new code then calls one of two hooks:
//
//     a probe    return_stubs.hpp lets the call return through mpiprof, and probe_counts.cpp counts it
//     a loop     loop_timing.cpp times it, and loop_replay.hpp runs its variants in a child process
#pragma once

#include <cstdint>

#include "wrappers/rundir/patch_block.hpp"
#include "wrappers/rundir/patch_code.hpp"
#include "wrappers/unwind/thread_state.hpp"

namespace mpiprof {

/// Null until the first patch is applied.
[[gnu::visibility("hidden")]] extern constinit PatchBlock* patch_block;

/// The processor's own counter. libc's clocks may be probed themselves, and may use vector registers.
[[gnu::always_inline]] inline std::uint64_t read_ticks() {
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    std::uint64_t ticks = 0;
    asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}

struct TickRate {
    static constexpr unsigned fraction_bits = 32;
    __extension__ using Wide = unsigned __int128;

    std::uint64_t ns_per_tick = 0;

    std::uint64_t ns(std::uint64_t ticks) const {
        return static_cast<std::uint64_t>(Wide{ticks} * ns_per_tick >> fraction_bits);
    }
};

[[gnu::visibility("hidden")]] extern constinit TickRate tick_rate;

/// These come before the first patch of their kind, and return the hook for its CodeHead.
Word prepare_probes();
Word prepare_loop(const CodeHead& head);

}  // namespace mpiprof
