// What the two shapes of cost, sampled stacks and call arcs, each tell about who called whom.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "resolver/analysis/costs/roles.hpp"
#include "resolver/analysis/costs/summary.hpp"

namespace mpiprof {

/// A profile as one view sees it.
struct Subject {
    const Profile& profile;
    const Symbols& symbols;
    const View& view;
    MetricId metric;
    const Roles& roles;

    /// The frames that are charged at a location, innermost first.
    std::span<const Frame> frames(LocationId location) const {
        const std::span<const Frame> all = symbols.locations[location].frames;
        return view.inline_frames ? all : all.last(1);
    }

    /// The line is always the innermost one, since that is the code to read; --inline only picks the
    /// function.
    Frame line_at(LocationId location) const {
        Frame line = symbols.locations[location].frames.front();
        line.function = frames(location).front().function;
        return line;
    }

    FunctionId physical_function(LocationId location) const {
        return symbols.locations[location].frames.back().function;
    }

    /// What a call of this MPI function counts as.
    Activity activity_of_call(FunctionId call) const {
        return starts_mpi(symbols.functions[call].name) ? Activity::startup : Activity::mpi;
    }
};

/// One metric's costs, summed over the chosen ranks.
struct CombinedCosts {
    Table<StackNode, Cost> stacks;
    std::vector<ArcCost> arcs;  ///< one for each call site and callee, sorted so
};

/// Why a cost is not the program's own computing.
struct Cause {
    Activity activity = Activity::compute;
    FunctionId call;  ///< the outermost MPI call, where there is one
    LocationId call_site;
    bool is_profilers = false;  ///< mpiprof's own work counts with the start-up
};

/// For a frame of a sampled stack, below frames that have the cause `above`. `call_site` is its caller's.
Cause cause_of_frame(const Subject& subject, const Cause& above, LocationId location, LocationId call_site);

Table<StackNode, Cause> causes_of_stacks(const Subject& subject);

struct Overhead {
    Cause cause;
    Cost cost = 0;
    std::uint64_t calls = 0;  ///< 0 where the tool does not count them
};

class CallStructure {
public:
    virtual ~CallStructure() = default;

    /// The part of a stack's cost that is Activity::compute.
    virtual Cost computed(const StackCost& entry) const = 0;

    /// Appends all else that a thread did. No cost is in it twice.
    virtual void add_overheads(const Stream& stream, std::vector<Overhead>& overheads) const = 0;

    /// Each function's cost with its callees. Recursion counts once.
    virtual Table<Function, Cost> inclusive_costs() const = 0;

    /// Adds to each line what the calls cost that it makes. Recursion counts once.
    virtual void add_calls(const CombinedCosts& costs, const Table<Location, Id<Frame>>& line_at,
                           Table<Frame, Cost>& lines) const = 0;

    virtual std::vector<TreeRow> tree() const = 0;

    /// The row of the tree in which a stack with cost ends. Arcs have none.
    virtual Id<TreeRow> tree_row(StackId /*stack*/) const { return {}; }
};

/// Both keep references to their arguments.
std::unique_ptr<CallStructure> structure_of_stacks(const Subject& subject, const CombinedCosts& costs);
std::unique_ptr<CallStructure> structure_of_arcs(const Subject& subject, const CombinedCosts& costs);

}  // namespace mpiprof
