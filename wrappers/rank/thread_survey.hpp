// Looks at the threads of a rank's process from outside, and stops none: what each does, with its stack, and
// whether any of them gets work done.
#pragma once

#include <map>
#include <optional>

#include "wrappers/collector/call_paths.hpp"
#include "wrappers/rank/mpi_processes.hpp"
#include "wrappers/rundir/rank_state.hpp"
#include "wrappers/unwind/outside/blocked_stacks.hpp"
#include "wrappers/watch/kernel_files.hpp"

namespace mpiprof {

/// What the threads outside MPI have done since the last survey.
struct Survey {
    bool has_worked = false;
    bool has_free_thread = true;  ///< one that could make an MPI call without being woken by another
    std::optional<pid_t> worker;  ///< one that has worked, and is not the main one
};

/// All ids are the host's.
class ThreadSurvey {
public:
    ThreadSurvey(pid_t process, pid_t main_thread, CallPaths& paths);

    pid_t process() const { return process_; }

    /// Nothing where the thread has ended. `call` is the one that it is in, or null. It gets no operations.
    std::optional<ThreadSnapshot> look_at(pid_t thread, const OpenMpiCall* call, Moment now);

    /// It stops at the first thread that has worked, since there may be hundreds.
    Survey survey(const ThreadSnapshot& main_thread, const std::vector<pid_t>& in_mpi, Moment now);

    /// The next survey is the first of another standstill.
    void reset() { last_survey_.reset(); }

private:
    struct Seen {
        SchedulerCounts counts;
        bool is_helper = false;  ///< MPI has started it
        bool is_parked = false;  ///< only another thread of the process can wake it
        bool is_ready = false;   ///< running, or waiting for a core
        bool uses_file = false;
    };

    std::vector<CodePlace> sampled_stack(pid_t thread, const OpenMpiCall* call, Moment now) const;
    std::vector<CodePlace> blocked_stack(const BlockedThread& blocked) const;
    std::optional<Seen> examine(pid_t thread, const Seen* before, Moment now);
    static bool has_worked(const Seen& seen, const Seen* before, std::int64_t least_ns);
    bool is_parked(const BlockingCall& call) const;
    bool spins_in_openmp(pid_t thread) const;
    bool have_bytes_moved(bool is_in_mpi);
    bool have_other_processes_worked(std::int64_t least_ns);

    pid_t process_;
    pid_t main_thread_;
    CallPaths& paths_;
    std::filesystem::path folder_;
    ThreadFiles main_files_;
    BlockedStacks stacks_;

    std::optional<Moment> last_survey_;
    std::map<pid_t, Seen> seen_;
    std::int64_t moved_bytes_ = 0;
    std::map<pid_t, std::int64_t> others_cpu_ns_;
};

}  // namespace mpiprof
