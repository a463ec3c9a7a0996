// The sums of a rank's samples, in a space that does not grow with the run: one profile of the whole run, and
// a small one for each slice of it. They share a tree of calls.
//
// When a profile is full, its lightest entries lose detail, in this order:
//   1. Those of one function under one path are joined. A draw by their weights chooses the instruction that
//      stays, so a line's expected time is still its true time.
//   2. Calls in the middle of their paths are left out, the deepest first. A mark stands in their place.
//   3. Functions that are rare under all paths together become a mark.
// Time never goes to another function or thread, and no sum changes.
#pragma once

#include <functional>
#include <map>
#include <random>
#include <span>

#include "wrappers/collector/slices.hpp"
#include "wrappers/rundir/call_paths_record.hpp"

namespace mpiprof {

/// The ids are those of SampledThread.
struct ThreadId {
    std::uint32_t pid = 0;
    std::uint32_t tid = 0;

    auto operator<=>(const ThreadId&) const = default;
};

struct PathSample {
    ThreadId thread;
    ThreadState state = ThreadState::running;
    Moment moment;
    std::int64_t ns = 0;           ///< the time that it stands for
    std::vector<CodePlace> stack;  ///< innermost first; it may be empty
    CodePlace function = 0;        ///< the entry of the innermost function; 0 where it is not known
    bool is_inferred = false;      ///< no look saw it, and it happened some time before `moment`
};

/// These keep the record below 1 MB.
struct TreeLimits {
    std::size_t entries = 36'000;     ///< calls and costs of the whole run
    std::size_t slice_entries = 144;  ///< costs of a slice that has ended
    std::size_t threads = 1024;
};

class CallTree {
public:
    explicit CallTree(Moment start, const TreeLimits& limits = {}) : limits_{limits}, slices_{start} {}

    void add(const PathSample& sample, std::string_view thread_name = {});

    /// Until this is called, it is the busiest of the processes' first threads.
    void set_main_thread(ThreadId thread);
    bool may_be_main(ThreadId thread) const;

    bool empty() const { return profile_.costs.empty(); }
    void save(Record& measured, std::int64_t period_ns);

private:
    struct Slice {
        PathCosts costs;

        void operator+=(const Slice& later) {
            costs.insert(costs.end(), later.costs.begin(), later.costs.end());
        }
    };

    /// What leads from a call to its callees.
    struct Links {
        std::uint32_t first_callee = 0;
        std::uint32_t next_sibling = 0;
        std::uint32_t depth = 0;
    };

    std::uint16_t number_of(ThreadId thread);
    void join_light_threads();

    std::uint32_t callee(std::uint32_t caller, CodePlace place);
    std::uint32_t path_to(std::span<const CodePlace> callers);
    std::vector<bool> calls_under(const PathCosts& costs) const;
    void drop_calls(const std::vector<bool>& kept);

    void add_to_slice(Moment moment, const PathCost& cost);
    void shrink_ended_slices();
    void shrink_slice(PathCosts& costs, std::size_t most);
    void make_room();
    void coarsen(PathCosts& costs, const std::function<bool()>& fits);
    void leave_out_calls(PathCosts& costs, std::int64_t light_ns, std::uint32_t depth);

    std::size_t entries() const { return profile_.calls.size() - marks_of_slices_ + profile_.costs.size(); }
    void for_each_cost(const std::function<void(PathCost&)>& visit);

    TreeLimits limits_;
    PathProfile profile_;
    std::vector<Links> links_{1};      ///< one for each call
    std::size_t marks_of_slices_ = 0;  ///< calls that only the slices need
    Slices<Slice> slices_;
    std::map<ThreadId, std::uint16_t> thread_numbers_;
    std::vector<std::int64_t> thread_ns_{0};
    bool knows_main_thread_ = false;
    bool has_been_full_ = false;
    std::minstd_rand random_;  // NOLINT(cert-msc32-c,cert-msc51-cpp): equal samples give an equal record
};

}  // namespace mpiprof
