// Divides a rank's wall time. mpiprof-rank has measured how long the main thread was in MPI, on a core,
// without one and asleep. The stacks of its samples tell what it did on the core, and what it slept in.
#pragma once

#include <optional>
#include <vector>

#include "resolver/analysis/costs/call_structure.hpp"
#include "resolver/analysis/time/time_axis.hpp"
#include "resolver/analysis/time/wall_metric.hpp"
#include "resolver/import/run/watch_kinds.hpp"

namespace mpiprof {

/// What a stack shows that a thread is doing.
enum class Doing : std::uint8_t {
    computing,
    transferring,  ///< in a call that reads or writes
    naming,        ///< in a call that opens, closes or looks up a file
    formatting,    ///< in the language's library for input and output, before it reads or writes
    openmp,
    loading,
    starting_mpi,
    mpi,
    local_mpi,  ///< in a call that never waits, and is not timed
};

struct RunningTime {
    StackId stack;
    Doing doing{};
    std::int64_t ns = 0;
    std::uint64_t samples = 0;
};

struct WaitingTime : BlockedTime {
    Doing doing{};
    StackId stack;  ///< in a slice, in place of `frame`
};

/// All that is known of one rank's main thread.
struct MainThread {
    WatchRecord watch;
    std::vector<RunningTime> running;
    std::vector<WaitingTime> waiting;
    std::vector<BlockedFrame> frames;

    /// The part of the wall time that a sample belongs to; null for one in a timed call, which is in none.
    std::int64_t WallTime::*part_of(const RunningTime& time) const;
    std::int64_t WallTime::*part_of(const WaitingTime& time) const;

    /// Innermost first.
    std::vector<LocationId> stack_of(const WaitingTime& time) const;
};

/// The parts add up to the rank's wall time, where it has recorded its end.
WallTime divide_wall_time(const MainThread& thread, const Rank& rank);

/// The main thread in one slice of the run.
struct ThreadSlice {
    MainThread thread;
    WallTime wall;
};

/// A rank that was cut to a window has one for each slice of that. They replace all that was watched.
inline constexpr TallyKind<WallTime> window_time_tallies{"window-times"};

class MainThreads {
public:
    /// It keeps a reference to what the subject refers to. Its view and metric do not matter.
    explicit MainThreads(const Subject& subject);

    /// Nothing for a rank that was not watched.
    std::optional<MainThread> of(const Rank& rank, const RankCosts& costs) const;

    /// Each part of the slices' wall time adds up to that of `whole`.
    std::vector<ThreadSlice> slices_of(const MainThread& whole, const Rank& rank, const TimeAxis& axis) const;

    /// Only that wall time. Empty for a rank that was not watched.
    std::vector<WallTime> wall_by_slice(RankId id, const TimeAxis& axis) const;

    const Cause& cause_at(StackId stack) const { return contexts_[stack].cause; }

private:
    /// What a frame and its callers show.
    struct Context {
        Cause cause;
        Doing doing = Doing::computing;
        bool is_of_other_thread = false;
    };

    Context context_of(const Context& above, LocationId location, std::optional<LocationId> call_site) const;
    void find_unnamed_fortran_io();
    void add_running(MainThread& thread, const Rank& rank, const RankCosts& costs) const;
    void add_waiting(MainThread& thread, const Rank& rank) const;
    void add_samples(std::vector<ThreadSlice>& slices, const MainThread& whole, const Rank& rank,
                     const TimeAxis& axis) const;

    Subject subject_;
    MetricId clock_;  ///< the first metric that measures CPU time
    Table<Function, Doing> in_function_;
    Table<StackNode, Context> contexts_;
};

bool has_watched_ranks(const Profile& profile);

/// "write" for __libc_write, __GI___write_nocancel and the like.
std::string_view plain_libc_name(std::string_view name);

}  // namespace mpiprof
