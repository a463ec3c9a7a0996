#include "resolver/analysis/costs/line_graph.hpp"

namespace mpiprof {
namespace {

class LineGraphBuilder {
public:
    explicit LineGraphBuilder(const ResolvedProfile& resolved)
        : profile_{resolved.profile},
          symbols_{resolved.symbols},
          no_costs_(profile_.metrics.size()),
          under_(profile_.stacks.size(), {.inclusive = no_costs_}),
          lines_(profile_.locations.size()) {}

    void add(const Stream& stream) {
        for (const StackCost& entry : stream.stacks) {
            line_at(profile_.stacks[entry.stack].location).self[entry.metric] += entry.cost;
            under_[entry.stack].inclusive[entry.metric] += entry.cost;
            under_[entry.stack].count += entry.samples;
        }
        for (const ArcCost& arc : stream.arcs) {
            LineGraph::Call& call = call_between(arc.call_site, arc.callee);
            call.inclusive[arc.metric] += arc.inclusive;
            if (arc.metric == MetricId{0}) call.count += arc.calls;
        }
    }

    LineGraph finish() && {
        for (auto index = static_cast<std::uint32_t>(profile_.stacks.size()); index-- > 0;) {
            const StackId id{index};
            const StackNode& node = profile_.stacks[id];
            if (!node.caller || under_[id].count == 0) continue;
            add_call(under_[node.caller], under_[id]);
            const LocationId call_site = profile_.stacks[node.caller].location;
            if (call_site && !is_recursive(node))
                add_call(call_between(call_site, node.location), under_[id]);
        }
        return std::move(graph_);
    }

private:
    FunctionId function_at(LocationId location) const {
        return symbols_.locations[location].frames.back().function;
    }

    LineGraph::Line& line_at(LocationId location) {
        if (lines_[location] == nullptr) {
            const Frame& innermost = symbols_.locations[location].frames.front();
            const auto key = std::tuple{function_at(location), innermost.file, innermost.line};
            lines_[location] = &graph_.lines.try_emplace(key, LineGraph::Line{no_costs_}).first->second;
        }
        return *lines_[location];
    }

    LineGraph::Call& call_between(LocationId call_site, LocationId callee) {
        return line_at(call_site)
            .calls.try_emplace(function_at(callee), LineGraph::Call{0, no_costs_})
            .first->second;
    }

    bool is_recursive(const StackNode& node) const {
        for (StackId above = node.caller; above; above = profile_.stacks[above].caller) {
            const LocationId location = profile_.stacks[above].location;
            if (location && function_at(location) == function_at(node.location)) return true;
        }
        return false;
    }

    static void add_call(LineGraph::Call& sum, const LineGraph::Call& more) {
        sum.count += more.count;
        for (const MetricId metric : more.inclusive.ids()) sum.inclusive[metric] += more.inclusive[metric];
    }

    const Profile& profile_;
    const Symbols& symbols_;
    LineGraph::Costs no_costs_;
    Table<StackNode, LineGraph::Call> under_;
    Table<Location, LineGraph::Line*> lines_;
    LineGraph graph_;
};

}  // namespace

LineGraph build_line_graph(const ResolvedProfile& resolved, const View& view) {
    LineGraphBuilder builder{resolved};
    for (const RankId rank : choose_ranks(resolved.profile, view.ranks)) {
        for (const Stream& stream : resolved.profile.costs.get(rank)) builder.add(stream);
    }
    return std::move(builder).finish();
}

}  // namespace mpiprof
