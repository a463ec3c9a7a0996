// Tells how much of a thread's time outside MPI it spent on a core. The kernel knows the CPU time, and the
// program the time in MPI, but only a reading of both at the border of a call shows how they overlap.
//
// Between two readings, the CPU time goes to the time outside MPI first. That is exact where at most one of
// the calls and gaps in between is long, so the readings come often while the thread lacks a core at times.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <utility>

namespace mpiprof {

/// It starts as zeros. The thread writes it, and mpiprof-rank may read it at any moment: each of the two sums
/// gives an upper bound that stays true, so they need no lock.
class OutsideMpi {
public:
    /// `mpi_ns` and `cpu_ns` are the thread's sums up to `now_ns`.
    std::int64_t on_core_ns(std::int64_t now_ns, std::int64_t mpi_ns, std::int64_t cpu_ns) const {
        return std::min(cpu_ns - on_core_inside_ns_, now_ns - mpi_ns - off_core_outside_ns_);
    }

    /// `switches` is how often the thread has left a core. Returns the moment from which the next one is due.
    std::int64_t take_reading(std::int64_t now_ns, std::int64_t mpi_ns, std::int64_t switches,
                              const auto& read_cpu_ns) {
        // Reading the CPU clock may end the thread's turn on a shared core, and so would move the waiting for
        // a core to the calls. While the thread keeps its core, the wall clock tells the same.
        const bool has_left_core = std::exchange(switches_, switches) != switches;
        if (has_left_core || now_ns - last_cpu_reading_ns_ > longest_guess_ns) {
            off_core_ns_ = now_ns - read_cpu_ns();
            last_cpu_reading_ns_ = now_ns;
        }
        const std::int64_t cpu_ns = now_ns - off_core_ns_;
        on_core_outside_ns_ = std::max(on_core_outside_ns_, on_core_ns(now_ns, mpi_ns, cpu_ns));
        on_core_inside_ns_.store(cpu_ns - on_core_outside_ns_, std::memory_order_relaxed);
        off_core_outside_ns_.store(now_ns - mpi_ns - on_core_outside_ns_, std::memory_order_relaxed);

        pause_ns_ =
            std::clamp(has_left_core ? 0 : pause_ns_ + pause_ns_ / 8, shortest_pause_ns, longest_pause_ns);
        return now_ns + pause_ns_;
    }

private:
    // A reading is a system call.
    static constexpr std::int64_t shortest_pause_ns = 100'000;
    static constexpr std::int64_t longest_pause_ns = 2'000'000;

    /// A hypervisor takes time from a thread without a switch.
    static constexpr std::int64_t longest_guess_ns = 20'000'000;

    std::int64_t pause_ns_ = 0;
    std::int64_t switches_ = 0;
    std::int64_t last_cpu_reading_ns_ = 0;
    std::int64_t off_core_ns_ = 0;
    std::int64_t on_core_outside_ns_ = 0;
    std::atomic<std::int64_t> on_core_inside_ns_{};
    std::atomic<std::int64_t> off_core_outside_ns_{};  ///< with all the time before the thread began
};

}  // namespace mpiprof
