// Looks at the first thread of a process, and puts the time since the last look into an account.
#pragma once

#include <optional>

#include "wrappers/collector/call_paths.hpp"
#include "wrappers/rundir/outside_mpi.hpp"
#include "wrappers/watch/kernel_files.hpp"
#include "wrappers/watch/open_files.hpp"
#include "wrappers/watch/wall_account.hpp"

namespace mpiprof {

/// What the program itself has measured of the thread.
struct MpiClocks {
    std::int64_t mpi_ns = 0;
    std::int64_t startup_ns = 0;
    std::int64_t file_call_ns = 0;  ///< the part of `mpi_ns` that is MPI-IO
    bool is_inside = false;
    const OutsideMpi* outside = nullptr;
};

class ThreadWatch {
public:
    enum class Outcome { running, blocked, gone };

    /// It keeps the references. Call restart before the first look.
    ThreadWatch(pid_t process, CallPaths& paths, BlockedStacks& stacks);

    pid_t process() const { return process_; }

    /// Leaves out all that has happened up to now.
    void restart(Moment now, const std::optional<MpiClocks>& mpi);

    /// Adds the thread's CPU time and its process's bytes to `record`. `mpi` is nothing for a process that
    /// has not called MPI.
    Outcome look(Moment now, const std::optional<MpiClocks>& mpi, bool takes_stack, WallAccount& account,
                 WatchRecord& record);

    /// A look that finds the kernel's counters unchanged leaves its time to the next.
    Moment accounted_until() const { return last_look_; }

    /// Adds the bytes that the looks have put off.
    void settle(WatchRecord& record);

    /// Whether bytes have moved that the record will get only later.
    bool owes_traffic() const { return open_files_ && open_files_->has_put_off_much(); }

private:
    struct Glance {
        bool is_asleep = false;
        std::optional<Sighting> sighting;     ///< outside MPI
        std::optional<std::string> mpi_file;  ///< that it waits for, inside MPI
    };

    Glance glance(bool is_in_mpi, bool calls_mpi_io, WatchRecord& record);
    void close_account(Moment now, const std::optional<MpiClocks>& mpi, WallAccount& account);
    void add_files(Interval& interval, std::int64_t on_core_ns, std::int64_t turns, bool calls_mpi_io,
                   WatchRecord& record);
    std::int64_t kernel_time_for(const FileCalls& calls, bool waits_for_file, std::int64_t on_core_ns);
    bool has_slept();
    bool have_other_threads_run(const ThreadClocks& passed);

    pid_t process_;
    CallPaths& paths_;
    BlockedStacks& stacks_;
    ThreadFiles files_;
    std::optional<OpenFiles> open_files_;
    Ledger ledger_;

    // As of the last look.
    Moment last_look_;
    ThreadClocks clocks_;
    std::int64_t turns_ = 0;
    std::int64_t process_cpu_ns_ = 0;
    std::int64_t file_call_ns_ = 0;
    bool was_asleep_ = false;
    bool slept_in_mpi_ = false;
    WaitReason last_reason_ = WaitReason::other;

    // As of the last time that they were needed.
    std::int64_t sleeps_ = 0;
    ThreadStatus status_;
    std::int64_t unused_kernel_ns_ = 0;
};

}  // namespace mpiprof
