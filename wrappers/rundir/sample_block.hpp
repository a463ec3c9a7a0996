// The memory through which one process hands its samples to mpiprof-rank, under --tool=sample and pprof.
// shared_blocks.hpp says what holds for all such blocks.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

namespace mpiprof {

/// A real-time signal that hardly any program uses, which leaves SIGPROF to the programs' own profilers.
inline constexpr int sample_signal = 60;

/// What an entry of the ring is, and what its words are.
enum class SampleEntry : std::uint32_t {
    sample = 1,   ///< a SampleHead, then the stack, innermost first
    module,       ///< its number, then as text its build-id, a space and its path
    thread_name,  ///< the thread's id, then text
    thread_end,   ///< the thread's id, the function that it was started with, and its CPU time
};

struct SampleHead {
    std::uint64_t thread = 0;
    std::uint64_t moment_ns = 0;  ///< by CLOCK_MONOTONIC
    std::uint64_t ns = 0;         ///< the CPU time that the sample stands for

    /// A stack consists of CodePlaces, with the process's own numbers for modules. This is then the entry of
    /// the innermost function, or 0. For a stack of addresses, it is the number of changes to the code so
    /// far.
    std::uint64_t detail = 0;
};
using SampleHeadWords = std::array<std::uint64_t, sizeof(SampleHead) / sizeof(std::uint64_t)>;

/// Any thread adds entries, also from a signal handler, and never waits. mpiprof-rank takes them in order.
struct SampleRing {
    static constexpr std::size_t size = 64 << 10;

    /// False where there is no room. The header, with kind and length, comes first and is written last.
    bool add(SampleEntry kind, std::span<const std::uint64_t> head, std::span<const std::uint64_t> rest) {
        const std::uint64_t length = head.size() + rest.size();
        std::uint64_t first = claimed;
        do {
            if (first + 1 + length > taken + size) return false;
        } while (!claimed.compare_exchange_weak(first, first + 1 + length));
        std::uint64_t next = first + 1;
        for (const std::span<const std::uint64_t> part : {head, rest}) {
            for (const std::uint64_t value : part) word(next++).store(value, std::memory_order_relaxed);
        }
        word(first).store(static_cast<std::uint64_t>(kind) << 32 | length, std::memory_order_release);
        return true;
    }

    std::atomic<std::uint64_t>& word(std::uint64_t position) { return words[position % size]; }

    std::atomic<std::uint64_t> claimed;
    std::atomic<std::uint64_t> taken;
    std::array<std::atomic<std::uint64_t>, size> words;  ///< free ones are 0
};

struct SampleBlock {
    static constexpr const char* variable = "MPIPROF_SAMPLES";

    /// Modules are numbered from 1 to this. Under the two numbers after it, the offset is an address.
    static constexpr std::size_t most_modules = 2048;
    static constexpr std::size_t generated_code = most_modules + 1;
    static constexpr std::size_t bare_address = most_modules + 2;  ///< the process could not look it up

    // mpiprof-rank writes these.
    std::int64_t period_ns;
    std::int64_t quick_samples;  ///< a thread doubles its period after so many samples; 0 for never
    std::int64_t tick_ns;        ///< the kernel looks at CPU timers only this often
    bool by_wall_clock;          ///< then only the first thread is sampled
    bool by_user_time;           ///< then the time in the kernel has no samples
    bool wants_addresses;
    std::atomic<bool> drops_samples;
    std::atomic<bool> wants_mappings;  ///< an address lay in code that the loader did not map

    // The process writes these.
    std::atomic<std::int64_t> first_cpu_ns;  ///< its CPU clock when the first timer started; 0 until then
    std::atomic<std::int64_t> last_cpu_ns;   ///< and at its exit
    std::atomic<std::int64_t> reached_ns;    ///< what all signals stood for, also those that were dropped
    std::atomic<std::int64_t> lost_ns;       ///< what found the ring full
    std::atomic<bool> has_lost_signal;       ///< the program uses it itself, so sampling has ended

    SampleRing ring;
};

}  // namespace mpiprof
