// Tells how much of a thread's time outside MPI it spent on a core. The kernel knows the CPU time, and the
// program the time in MPI, but only a reading of both at the border of a call shows how they overlap.
//
// Between two readings, the CPU time goes to the time outside MPI first. That is exact where at most one of
// the calls and gaps in between is long, so the readings come often while the thread lacks a core at times.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace mpiprof {

/// It starts as zeros. The thread writes it, and mpiprof-rank may read it at any moment: each of the two sums
/// gives an upper bound that stays true, so they need no lock.
class OutsideMpi {
public:
    /// `mpi_ns` and `cpu_ns` are the thread's sums up to `now_ns`.
    std::int64_t on_core_ns(std::int64_t now_ns, std::int64_t mpi_ns, std::int64_t cpu_ns) const {
        return std::min(cpu_ns - on_core_inside_ns_, now_ns - mpi_ns - off_core_outside_ns_);
    }

    /// Returns the moment from which the next one is due.
    std::int64_t take_reading(std::int64_t now_ns, std::int64_t mpi_ns, std::int64_t cpu_ns) {
        const std::int64_t on_core = on_core_ns(now_ns, mpi_ns, cpu_ns);
        on_core_inside_ns_.store(cpu_ns - on_core, std::memory_order_relaxed);
        off_core_outside_ns_.store(now_ns - mpi_ns - on_core, std::memory_order_relaxed);

        const bool lacked_core = now_ns - cpu_ns > off_core_ns_ + shortest_pause_ns;
        off_core_ns_ = now_ns - cpu_ns;
        pause_ns_ = lacked_core ? shortest_pause_ns
                                : std::clamp(pause_ns_ + pause_ns_ / 16, shortest_pause_ns, longest_pause_ns);
        return now_ns + pause_ns_;
    }

private:
    // A reading is a system call.
    static constexpr std::int64_t shortest_pause_ns = 100'000;
    static constexpr std::int64_t longest_pause_ns = 2'000'000;

    std::int64_t pause_ns_ = 0;
    std::int64_t off_core_ns_ = 0;
    std::atomic<std::int64_t> on_core_inside_ns_{};
    std::atomic<std::int64_t> off_core_outside_ns_{};  ///< with all the time before the thread began
};

}  // namespace mpiprof
