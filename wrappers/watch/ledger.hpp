// This folder watches a rank's main thread from outside, through /proc, and divides its wall time. The
// kernel's counters give the amounts, exactly. Looks at the thread only say why and where it was blocked.
//
//     kernel_files   reads the counters of one thread
//     ledger         divides the time between two looks by those counters
//     wait_reason    says what a blocked thread waits for
//     open_files     tells the bytes of files from those of pipes and sockets
//     wall_account   keeps the sums, and shares the time asleep among the looks
//
// wrappers/rank/main_thread.cpp chooses the thread, and puts them together.
#pragma once

#include <cstdint>
#include <functional>

namespace mpiprof {

/// A thread's clocks, in nanoseconds. Only differences have a meaning.
struct ThreadClocks {
    std::int64_t wall = 0;
    std::int64_t on_core = 0;
    std::int64_t core_wait = 0;
    std::int64_t mpi = 0;
    std::int64_t startup = 0;          ///< in the calls that start MPI, which are not in `mpi`
    std::int64_t on_core_outside = 0;  ///< outside both kinds of call

    ThreadClocks since(const ThreadClocks& earlier) const;
};

/// The time between two looks. The last three parts lie outside MPI.
struct Stretch {
    std::int64_t mpi = 0;
    std::int64_t startup = 0;
    std::int64_t on_core = 0;
    std::int64_t core_wait = 0;
    std::int64_t asleep = 0;
};

/// What the looks at both ends of a stretch have seen.
struct SleepEvidence {
    bool is_asleep = false;
    bool was_asleep = false;
    bool slept_in_mpi = false;  ///< at either end

    /// Whether the thread has left a core of its own accord since the last question. It is slower to find
    /// out.
    std::function<bool()> has_slept;
};

/// The kernel brings a thread's counters up to date only at a timer tick, or when the thread gets or leaves a
/// core. So time that they do not explain yet is carried to the next stretch, and is lost to neither.
class Ledger {
public:
    /// The parts add up to `passed.wall`, and none is negative.
    Stretch divide(const ThreadClocks& passed, const SleepEvidence& evidence);

private:
    std::int64_t mpi_due_ = 0;
    std::int64_t startup_due_ = 0;
    std::int64_t off_core_due_ = 0;  ///< outside MPI
    std::int64_t sleep_due_ = 0;     ///< the part of that without the wish for a core

    /// The last stretch's, if that ended with the thread awake. It may turn out to have been a wait for a
    /// core.
    std::int64_t doubtful_sleep_ = 0;
};

}  // namespace mpiprof
