// All ranks and metrics as one callgrind file, for KCachegrind and callgrind_annotate.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <unordered_map>

#include "resolver/analysis/costs/line_graph.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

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

std::string callgrind_header(const Report& report) {
    std::string text = "# callgrind format\nversion: 1\ncreator: mpiprof\n";
    if (!report.profile.job.command.empty())
        text += "cmd: " + printable(shell_line(report.profile.job.command)) + '\n';
    text += "positions: line\nevents:";
    for (const Metric& metric : report.profile.metrics) {
        std::string name = metric.name;
        std::ranges::replace_if(
            name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
        text += ' ' + name;
    }
    return text + '\n';
}

class CallgrindBody {
public:
    explicit CallgrindBody(const Report& report) : report_{report} {}

    std::string line(const Frame& place, const LineGraph::Line& costs) {
        std::string text;
        if (place.function != function_) {
            function_ = place.function;
            file_ = report_.symbols.functions[function_].file;
            text += '\n' + name_function(function_, "ob", "fl", "fn");
        }
        if (place.file != file_)
            text += "fi=" + files_(source_path(report_.symbols, file_ = place.file)) + '\n';
        text += std::to_string(place.line) + cost_columns(costs.self);
        for (const auto& [callee, call] : costs.calls) {
            text += name_function(callee, "cob", "cfi", "cfn");
            // Viewers take the line after "calls=0" for self cost.
            text +=
                fmt::format("calls={} {}\n{}{}", std::max<std::uint64_t>(call.count, 1),
                            report_.symbols.functions[callee].line, place.line, cost_columns(call.inclusive));
        }
        return text;
    }

private:
    std::string name_function(FunctionId id, std::string_view object, std::string_view file,
                              std::string_view name) {
        const Function& function = report_.symbols.functions[id];
        return fmt::format("{}={}\n{}={}\n{}={}\n", object,
                           objects_(report_.profile.modules[function.module].path), file,
                           files_(source_path(report_.symbols, function.file)), name,
                           functions_(marked_name(report_.symbols, id)));
    }

    const Report& report_;
    CompressedNames objects_;
    CompressedNames files_;
    CompressedNames functions_;
    FunctionId function_;
    SourceFileId file_;
};

}  // namespace

std::string callgrind_report(const Report& report) {
    LineGraph::Costs totals;
    for (const MetricTotal& metric : report.summary.metrics) totals.add(metric.total);
    std::string text = callgrind_header(report) + "summary:" + cost_columns(totals);

    CallgrindBody body{report};
    const LineGraph graph = build_line_graph(report.resolved, report.summary.view);
    for (const auto& [place, costs] : graph.lines) {
        text += body.line({std::get<0>(place), std::get<1>(place), std::get<2>(place)}, costs);
    }
    return text + "\ntotals:" + cost_columns(totals);
}

}  // namespace mpiprof
