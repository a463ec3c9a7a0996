// Call arcs: the cost of each MPI call is exact, but a function deep under both the program and MPI,
// such as memcpy, can only be divided in proportion to the calls that reach it.
#include <algorithm>
#include <cmath>

#include "resolver/analysis/costs/call_structure.hpp"
#include "resolver/analysis/costs/function_graph.hpp"

namespace mpiprof {
namespace {

class ArcStructure final : public CallStructure {
public:
    ArcStructure(const Subject& subject, const CombinedCosts& costs)
        : subject_{subject},
          graph_{build_graph(subject, costs)},
          joined_{graph_},
          size_{subject.symbols.functions.size()} {
        adopt_orphans(joined_, subject);
        roots_ = joined_.roots();
        find_outside();
        divide_functions();
    }

    Cost computed(const StackCost& entry) const override {
        const FunctionId function =
            subject_.frames(subject_.profile.stacks[entry.stack].location).front().function;
        if (subject_.roles[function] == Role::openmp) return 0;
        return scaled(entry.cost, compute_share_[function]);
    }

    void add_overheads(const Stream& stream, std::vector<Overhead>& overheads) const override {
        // A file may give a call more cost than all its lines have.
        Cost left = 0;
        for (const StackCost& entry : stream.stacks) left += entry.metric == subject_.metric ? entry.cost : 0;
        for (const ArcCost& arc : stream.arcs) {
            if (arc.metric != subject_.metric) continue;
            const FunctionId caller = subject_.physical_function(arc.call_site);
            const FunctionId callee = subject_.physical_function(arc.callee);
            if (!outside_[caller] || !leaves_program(caller, callee)) continue;
            // MPI hands its own callbacks to qsort and the like, under a call that is counted already.
            if (subject_.roles[callee] == Role::mpi_inside && compute_share_[caller] < 1) continue;
            const Cost cost = std::min(arc.inclusive, std::max<Cost>(left, 0));
            left -= cost;
            overheads.push_back({cause_of_call(callee, arc.call_site), cost, arc.calls});
        }
        for (const StackCost& entry : stream.stacks) {
            const FunctionId function =
                subject_.physical_function(subject_.profile.stacks[entry.stack].location);
            if (entry.metric == subject_.metric && subject_.roles[function] == Role::openmp) {
                overheads.push_back({{Activity::openmp_wait}, entry.cost});
            }
        }
    }

    Table<Function, Cost> inclusive_costs() const override {
        Table<Function, Cost> inclusive = graph_.inclusive_costs();
        for (const FunctionId id : inclusive.ids()) inclusive[id] = shown(id, inclusive[id]);
        return inclusive;
    }

    void add_calls(const CombinedCosts& costs, const Table<Location, Id<Frame>>& line_at,
                   Table<Frame, Cost>& lines) const override {
        const Table<Function, Cost> inclusive = inclusive_costs();
        for (const ArcCost& arc : costs.arcs) {
            if (subject_.physical_function(arc.callee) == subject_.physical_function(arc.call_site)) continue;
            const FunctionId caller = subject_.frames(arc.call_site).front().function;
            Cost& sum = lines[line_at[arc.call_site]];
            sum = std::min(sum + shown(caller, arc.inclusive), inclusive[caller]);
        }
    }

    /// Each function's callees are listed once, under its first row, with their cost from all its callers.
    std::vector<TreeRow> tree() const override {
        std::vector<TreeRow> rows;
        const Table<Function, Cost> inclusive = graph_.inclusive_costs();
        std::vector<TreeRow> pending = roots(inclusive);
        Table<Function, bool> expanded(size_);
        for (std::vector<FunctionId> path; !pending.empty();) {
            TreeRow& row = rows.emplace_back(pending.back());
            pending.pop_back();
            path.resize(row.depth);
            if (subject_.view.fold && !path.empty() && leaves_program(path.back(), row.function)) {
                row.self = row.total;
                continue;
            }
            path.push_back(row.function);
            row.self = std::min(shown(row.function, graph_.self(row.function)), row.total);
            row.repeated = expanded[row.function] && !graph_.calls(row.function).empty();
            if (row.repeated) continue;
            expanded[row.function] = true;
            const auto known = std::ssize(pending);
            for (const CallEdge& edge : graph_.calls(row.function)) {
                const Cost cost =
                    shown(row.function,
                          std::min({edge.inclusive, inclusive[edge.callee], inclusive[row.function]}));
                if (cost > 0) pending.push_back({edge.callee, row.depth + 1, cost});
            }
            std::ranges::stable_sort(pending.begin() + known, pending.end(), {}, &TreeRow::total);
        }
        return rows;
    }

private:
    static Cost scaled(Cost cost, double share) {
        return share >= 1 ? cost : std::llround(static_cast<double>(cost) * share);
    }

    /// Of a function's own cost, its total and each of its calls, folding keeps the same share. So they still
    /// add up.
    Cost shown(FunctionId function, Cost cost) const {
        return subject_.view.fold ? scaled(cost, compute_share_[function]) : cost;
    }

    static FunctionGraph build_graph(const Subject& subject, const CombinedCosts& costs) {
        FunctionGraph graph{subject.symbols.functions.size()};
        const Table<Location, FunctionId> jumpers = find_jumpers(subject, costs);
        // An inlined function is shown as called by the one that holds it.
        const auto innermost = [&](LocationId location, Cost cost) {
            const std::span<const Frame> frames = subject.frames(location);
            for (std::size_t i = 1; i < frames.size(); ++i)
                graph.add_call(frames[i].function, frames[i - 1].function, cost);
            if (jumpers[location]) graph.add_call(jumpers[location], frames.back().function, cost);
            return frames.front().function;
        };
        for (const StackId id : costs.stacks.ids()) {
            const Cost cost = costs.stacks[id];
            if (cost != 0) graph.add_self(innermost(subject.profile.stacks[id].location, cost), cost);
        }
        for (const ArcCost& arc : costs.arcs) {
            const FunctionId callee = subject.physical_function(arc.callee);
            if (callee == subject.physical_function(arc.call_site)) continue;
            graph.add_call(innermost(arc.call_site, arc.inclusive), callee, arc.inclusive);
        }
        return graph;
    }

    bool is_root(FunctionId function) const { return roots_[function]; }

    bool is_mpi(FunctionId function) const {
        return subject_.roles[function] == Role::mpi_call || subject_.roles[function] == Role::mpi_inside;
    }

    /// Whether all under this call is MPI's or the loader's. The loader's entry also jumps to the program's.
    bool leaves_program(FunctionId caller, FunctionId callee) const {
        const auto in_loader = [&](FunctionId function) {
            return subject_.roles[function] == Role::loader || subject_.roles[function] == Role::profiler;
        };
        return is_mpi(callee) || (is_root(caller) && in_loader(caller) && in_loader(callee));
    }

    Cause cause_of_call(FunctionId callee, LocationId call_site) const {
        switch (subject_.roles[callee]) {
            case Role::mpi_call: return {subject_.activity_of_call(callee), callee, call_site};
            case Role::profiler:
            case Role::loader: return {Activity::startup};
            default: return {Activity::mpi};
        }
    }

    /// Marks the functions that the program reaches without leaving its own code.
    void find_outside() {
        outside_ = Table<Function, bool>(size_);
        std::vector<FunctionId> pending;
        for (const FunctionId id : joined_.functions()) {
            if (is_root(id) && !is_mpi(id)) pending.push_back(id);
        }
        for (const FunctionId id : pending) outside_[id] = true;
        while (!pending.empty()) {
            const FunctionId caller = pending.back();
            pending.pop_back();
            for (const CallEdge& edge : joined_.calls(caller)) {
                if (outside_[edge.callee] || leaves_program(caller, edge.callee)) continue;
                outside_[edge.callee] = true;
                pending.push_back(edge.callee);
            }
        }
    }

    /// A function's share is that of its callers, weighted by what their calls cost.
    void divide_functions() {
        Table<Function, std::vector<std::pair<FunctionId, double>>> callers(size_);
        for (const FunctionId caller : joined_.functions()) {
            compute_share_.add(outside_[caller] ? 1 : 0);
            for (const auto& [callee, inclusive] : joined_.calls(caller)) {
                if (!leaves_program(caller, callee))
                    callers[callee].emplace_back(caller, static_cast<double>(inclusive));
            }
        }
        const auto settle = [&](FunctionId function) {
            if (!outside_[function] || is_root(function)) return;
            double computed = 0;
            for (const auto& [caller, cost] : callers[function]) computed += compute_share_[caller] * cost;
            compute_share_[function] = computed / static_cast<double>(joined_.incoming(function));
        };
        constexpr int rounds_in_a_cycle = 32;
        for (const std::vector<FunctionId>& group : joined_.groups()) {
            for (int round = group.size() == 1 ? 1 : rounds_in_a_cycle; round > 0; --round) {
                std::ranges::for_each(group, settle);
            }
        }
    }

    std::vector<TreeRow> roots(const Table<Function, Cost>& inclusive) const {
        std::vector<TreeRow> rows;
        const Table<Function, bool> begins = graph_.roots();
        for (const FunctionId id : graph_.functions()) {
            if (begins[id] && inclusive[id] > 0 && (outside_[id] || !subject_.view.fold))
                rows.push_back({.function = id, .total = inclusive[id]});
        }
        std::ranges::stable_sort(rows, {}, &TreeRow::total);
        return rows;
    }

    const Subject& subject_;
    FunctionGraph graph_;
    FunctionGraph joined_;  ///< with the orphans adopted
    std::size_t size_;
    Table<Function, bool> roots_;
    Table<Function, bool> outside_;
    Table<Function, double> compute_share_;
};

}  // namespace

std::unique_ptr<CallStructure> structure_of_arcs(const Subject& subject, const CombinedCosts& costs) {
    return std::make_unique<ArcStructure>(subject, costs);
}

}  // namespace mpiprof
