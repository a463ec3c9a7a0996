// The sums of a main thread's wall time, in all and over time. The counters say how long the thread slept
// between two looks; the account gives that time to the looks that found it blocked.
#pragma once

#include <functional>
#include <map>

#include "wrappers/collector/call_tree.hpp"
#include "wrappers/watch/ledger.hpp"
#include "wrappers/watch/wait_reason.hpp"

namespace mpiprof {

/// A look that found the thread blocked outside MPI.
struct Sighting {
    Wait wait;
    ThreadId thread;
    std::vector<CodePlace> stack;
};

/// What happened between two looks.
struct Interval {
    Moment begin;
    Moment end;
    Stretch time;
    std::int64_t file_on_core_ns = 0;  ///< a part of `time.on_core`
    std::string file;                  ///< that this was spent on; it may be empty
    std::optional<Sighting> sighting;  ///< at its end
    bool hardly_computes = false;      ///< its calls for files explain its time on a core
    bool wakes_for_files = false;      ///< it came to a core about as often as it called for files
    bool has_woken = true;             ///< false where the thread was blocked all the time
    bool is_overdue = false;           ///< the look came much too late
};

class WallAccount {
public:
    /// `add_sample` gets the blocked time with its stacks.
    WallAccount(Moment start, std::function<void(const PathSample&)> add_sample)
        : slices_{start}, add_sample_{std::move(add_sample)} {}

    void add(const Interval& interval);

    /// For a time in which no thread was watched.
    void add(Moment begin, Moment end, const WatchedTime& time);

    /// The time must be in an interval too.
    void add_file_time(const std::string& file, std::int64_t ns);

    /// The next interval does not follow on the last, or is of another thread.
    void interrupt() { last_.reset(); }

    std::int64_t total_ns() const { return sum_.total(); }

    std::int64_t blocked_without_locks_ns() const {
        return sum_.blocked - waits_[static_cast<std::size_t>(WaitReason::lock)];
    }

    /// The time that the counters alone do not explain.
    std::int64_t needing_looks_ns() const {
        return sum_.file_on_core + sum_.file_wait + sum_.blocked + sum_.unmeasured;
    }

    /// Fills in the times, the waits and the files.
    void fill(WatchRecord& watch) const;

    void add_series_to(Record& measured) const;

private:
    void add_sleep(const Interval& interval, WatchedTime& time);
    /// The sighting says what `sample` was, which only has its time.
    void charge(const Sighting& sighting, PathSample sample, WatchedTime& time);

    WatchedTime sum_;
    Slices<WatchedTime> slices_;
    std::array<std::int64_t, wait_reason_count> waits_{};
    std::map<std::string, std::int64_t> file_ns_;
    std::function<void(const PathSample&)> add_sample_;

    Moment last_file_wait_;
    std::optional<Sighting> last_;  ///< at the end of the last interval
    bool is_last_new_ = false;      ///< no earlier look had seen that wait

    /// The last wait that only one look saw. It stands for the short waits that fall between looks.
    std::optional<Sighting> brief_;
};

}  // namespace mpiprof
