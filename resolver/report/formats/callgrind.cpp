// All ranks and metrics as one callgrind file, for KCachegrind and callgrind_annotate.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <tuple>
#include <unordered_map>

#include "resolver/report/report.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// Every metric's costs by source line, with the calls made from each line.
struct LineGraph {
    using Costs = Table<Metric, Cost>;

    struct Call {
        std::uint64_t count = 0;  ///< in a sampled profile: the samples that saw it
        Costs inclusive;
    };

    struct Line {
        Costs self;
        std::map<FunctionId, Call> calls;
    };

    /// By function, file and line.
    std::map<std::tuple<FunctionId, SourceFileId, std::uint32_t>, Line> lines;
};

/// A stack charges only the outermost call of a recursive function.
class LineGraphBuilder {
public:
    LineGraphBuilder(const Profile& profile, const Symbols& symbols)
        : profile_{profile},
          symbols_{symbols},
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

/// The format's name compression: "(7) text" at first, then "(7)". It also shields names that start with "(".
class CompressedNames {
public:
    std::string operator()(const std::string& name) {
        const auto [entry, is_new] = ids_.try_emplace(name, ids_.size() + 1);
        return fmt::format("({}){}", entry->second,
                           is_new ? ' ' + printable(name.empty() ? "???" : name) : "");
    }

private:
    std::unordered_map<std::string, std::size_t> ids_;
};

std::string cost_columns(const LineGraph::Costs& costs) {
    std::string text;
    for (const Cost cost : costs) text += ' ' + std::to_string(cost);
    return text + '\n';
}

std::string callgrind_header(const Profile& profile) {
    std::string text = "# callgrind format\nversion: 1\ncreator: mpiprof\n";
    if (!profile.job.command.empty()) text += "cmd: " + printable(shell_line(profile.job.command)) + '\n';
    text += "positions: line\nevents:";
    for (const Metric& metric : profile.metrics) {
        std::string name = metric.name;
        std::ranges::replace_if(
            name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
        text += ' ' + name;
    }
    return text + '\n';
}

class CallgrindBody {
public:
    CallgrindBody(const Profile& profile, const Symbols& symbols) : profile_{profile}, symbols_{symbols} {}

    std::string line(const Frame& place, const LineGraph::Line& costs) {
        std::string text;
        if (place.function != function_) {
            function_ = place.function;
            file_ = symbols_.functions[function_].file;
            text += '\n' + name_function(function_, "ob", "fl", "fn");
        }
        if (place.file != file_) text += "fi=" + files_(source_path(symbols_, file_ = place.file)) + '\n';
        text += std::to_string(place.line) + cost_columns(costs.self);
        for (const auto& [callee, call] : costs.calls) {
            text += name_function(callee, "cob", "cfi", "cfn");
            // Viewers take the line after "calls=0" for self cost.
            text += fmt::format("calls={} {}\n{}{}", std::max<std::uint64_t>(call.count, 1),
                                symbols_.functions[callee].line, place.line, cost_columns(call.inclusive));
        }
        return text;
    }

private:
    std::string name_function(FunctionId id, std::string_view object, std::string_view file,
                              std::string_view name) {
        const Function& function = symbols_.functions[id];
        return fmt::format("{}={}\n{}={}\n{}={}\n", object, objects_(profile_.modules[function.module].path),
                           file, files_(source_path(symbols_, function.file)), name,
                           functions_(marked_name(symbols_, id)));
    }

    const Profile& profile_;
    const Symbols& symbols_;
    CompressedNames objects_;
    CompressedNames files_;
    CompressedNames functions_;
    FunctionId function_;
    SourceFileId file_;
};

}  // namespace

std::string callgrind_report(Report& report, const OutputOptions& /*options*/) {
    const Profile& profile = *report.profile;
    LineGraphBuilder builder{profile, *report.symbols};
    LineGraph::Costs totals(profile.metrics.size());
    for (const RankId rank : report.ranks) {
        for (const Stream& stream : profile.costs.get(rank)) {
            builder.add(stream);
            for (const StackCost& entry : stream.stacks) totals[entry.metric] += entry.cost;
        }
    }
    std::string text = callgrind_header(profile) + "summary:" + cost_columns(totals);

    CallgrindBody body{profile, *report.symbols};
    const LineGraph graph = std::move(builder).finish();
    for (const auto& [place, costs] : graph.lines) {
        text += body.line({std::get<0>(place), std::get<1>(place), std::get<2>(place)}, costs);
    }
    return text + "\ntotals:" + cost_columns(totals);
}

}  // namespace mpiprof
