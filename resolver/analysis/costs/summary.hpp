// A profile reduced to what reports show: costs by function, line, module, rank and MPI call.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "resolver/analysis/costs/roles.hpp"
#include "resolver/analysis/time/wall_time.hpp"
#include "resolver/report/view.hpp"

namespace mpiprof {

/// What a rank is doing. Whatever runs under an MPI call, libc and the kernel too, is that call's.
enum class Activity { compute, mpi, startup, openmp_wait };

/// A value over the complete ranks. A tie for the maximum goes to the lowest rank.
struct Spread {
    Cost min = 0;
    double mean = 0;
    Cost max = 0;
    RankNumber max_rank = 0;
};

struct MetricTotal {
    Cost total = 0;
    std::uint64_t samples = 0;
};

struct FunctionCost {
    FunctionId function;
    Cost self = 0;
    std::optional<Cost> total;  ///< with its callees
    std::optional<Spread> spread;
    std::vector<std::optional<Cost>>
        self_by_rank;  ///< beside Summary::ranks; of the hottest, in a view by rank
};

struct LineCost {
    Frame line;
    Cost self = 0;
    std::optional<Spread> spread;
    Cost calls = 0;  ///< of the calls that it makes
};

struct ModuleCost {
    ModuleId module;
    Cost self = 0;
    Cost unnamed = 0;
    Cost unnamed_compute = 0;  ///< the part that folding does not explain
    Cost matched = 0;
    std::optional<Spread> spread;
};

/// An amount divided by activity.
struct Split {
    Cost total = 0;
    Cost mpi = 0;
    Cost startup = 0;
    Cost openmp_wait = 0;

    Cost compute() const { return total - mpi - startup - openmp_wait; }

    Split& operator+=(const Split& more) {
        return *this = {total + more.total, mpi + more.mpi, startup + more.startup,
                        openmp_wait + more.openmp_wait};
    }
};

struct RankCost {
    RankId rank;
    std::optional<Split> cost;  ///< none where the rank has no measurement of the metric
    std::optional<WallTime> wall;

    /// Whether mpiprof-rank watched its main thread. If not, as in older runs, `wall` comes from the
    /// times of the MPI calls alone, and its `compute` is all the time outside them.
    bool is_watched = false;
    bool is_mpi_timed = false;  ///< if not, the MPI time in `wall` is that of the samples
    std::optional<std::int64_t> unsampled_ns;
    std::string untimed_call;  ///< where it escaped the timer, so that the other timings cannot divide `wall`
};

struct ThreadCost {
    RankId rank;
    std::uint32_t pid = 0;
    std::uint32_t tid = 0;
    std::string name;
    Cost total = 0;
};

/// Summed over ranks. Calls are known where they were timed or counted, wall time where they were timed.
struct MpiAmounts {
    Cost cost = 0;
    std::optional<std::uint64_t> calls;
    std::optional<std::int64_t> wall_ns;
};

struct MpiSite {
    std::optional<Frame> caller;
    MpiAmounts amounts;
};

struct MpiCall {
    std::string name;  ///< "MPI_Barrier", or unknown_mpi_call
    bool is_startup = false;
    MpiAmounts amounts;
    std::vector<MpiSite> sites;  ///< the most expensive first
};

/// Cost in an MPI library on a stack that shows no call: MPI's own threads, or a broken stack.
inline constexpr const char* unknown_mpi_call = "[inside MPI]";

/// A line of the top-down call tree, which is stored in reading order.
struct TreeRow {
    FunctionId function;  ///< none for the lost part of cut stacks
    std::uint32_t depth = 0;
    Cost total = 0;
    Cost self = 0;
    bool repeated = false;  ///< from arcs: its callees are listed under an earlier row
};

/// Rows are sorted by falling cost; ranks and threads by number.
struct Summary {
    Roles roles;
    MetricId metric;  ///< none where nothing was measured
    Table<Metric, MetricTotal> metrics;
    Split cost;
    std::optional<WallTime> wall;  ///< the sum, where all measured ranks have it
    bool is_watched = false;       ///< all of those are; see RankCost
    std::vector<RankCost> ranks;
    std::vector<FunctionCost> functions;
    Table<Function, Cost>
        computed;  ///< outside MPI and start-up, in its own code, whatever the view folds or inlines
    std::vector<ModuleCost> modules;
    std::vector<LineCost> lines;      ///< with Grouping::line
    std::vector<ThreadCost> threads;  ///< with Grouping::thread
    std::vector<TreeRow> tree;        ///< with a tree
    std::vector<MpiCall> mpi_calls;
    Table<StackNode, Cost> stack_costs;  ///< of each stack itself, without those that continue it

    /// What ranks are compared by: wall time where all have it, since samples miss a rank that blocks.
    Cost compute_of(const RankCost& rank) const {
        return wall ? rank.wall.value_or(WallTime{}).compute : rank.cost.value_or(Split{}).compute();
    }
    Cost total_of(const RankCost& rank) const {
        return wall ? rank.wall.value_or(WallTime{}).total() : rank.cost.value_or(Split{}).total;
    }
};

/// Throws a usage Error where the view asks for a metric or for ranks that the profile lacks.
Summary summarize(const Profile& profile, const Symbols& symbols, const View& view);

/// What shares are shares of: the total, without the negative costs that a profile of memory may have.
Cost whole_of(const Summary& summary);

/// The ranks that a selection names. Throws a usage Error where that is none.
std::vector<RankId> choose_ranks(const Profile& profile, const RankSelection& selection);

}  // namespace mpiprof
