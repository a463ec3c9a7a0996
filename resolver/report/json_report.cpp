// The report for scripts. docs/reports.md lists the fields; none may be renamed or removed.
#include <algorithm>
#include <cmath>

#include "resolver/report/crash_json.hpp"
#include "resolver/report/json.hpp"
#include "resolver/report/tool_json.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

constexpr int report_schema = 1;

template <class Rows, class Convert>
Json json_list(const Rows& rows, Convert convert) {
    Json list = Json::array();
    for (const auto& row : rows) list.push_back(convert(row));
    return list;
}

/// One field of something that may be unknown.
template <class Whole, class Field>
Json part_of(const std::optional<Whole>& whole, Field Whole::*field) {
    return whole ? Json((*whole).*field) : Json();
}

Json unless_zero(std::uint32_t number) {
    return number != 0 ? Json(number) : Json();
}

class JsonReport {
public:
    explicit JsonReport(const Report& report) : report_{report} {}

    Json document() const {
        Json document{{"schema", report_schema},
                      {"command", profile_.job.command},
                      {"tool", or_null(profile_.job.tool)},
                      {"metric", summary_.metric ? Json(profile_.metrics[summary_.metric].name) : Json()},
                      {"metrics", list(profile_.metrics.ids())},
                      {"ranks", list(summary_.ranks)},
                      {"functions", list(top_rows(report_, summary_.functions))},
                      {"modules", list(summary_.modules)},
                      {"mpi_calls", list(summary_.mpi_calls)},
                      {"imbalance", summary_.imbalance ? row(*summary_.imbalance) : Json()}};
        add_crashes(document, report_);
        add_tool_results(document, report_.tool_results);
        if (summary_.view.by == Grouping::line) document["lines"] = list(top_rows(report_, summary_.lines));
        if (summary_.view.by == Grouping::thread) document["threads"] = list(summary_.threads);
        if (summary_.view.tree) document["tree"] = list(summary_.tree);
        document["warnings"] = warnings_json(report_.warnings);
        return document;
    }

private:
    template <class Rows>
    Json list(const Rows& rows) const {
        return json_list(rows, [this](const auto& item) { return this->row(item); });
    }

    /// What names a function, and a place in it.
    Json code(const Frame& frame, const char* name_field) const {
        const Function& function = symbols_.functions[frame.function];
        return {{name_field, function.name},
                {"module", profile_.modules[function.module].path},
                {"address", function.entry ? Json(format_hex(value(*function.entry))) : Json()},
                {"file", or_null(source_path(symbols_, frame.file))},
                {"line", unless_zero(frame.line)},
                {"named_by", name_of(function.named_by)},
                {"verified", symbols_.modules[function.module].verified}};
    }

    Json declaration(FunctionId id) const {
        return code({id, symbols_.functions[id].file, symbols_.functions[id].line}, "name");
    }

    static Json with_self(Json object, Cost self, const std::optional<Spread>& spread) {
        object["self"] = self;
        object["self_min"] = part_of(spread, &Spread::min);
        object["self_mean"] = spread ? Json(std::llround(spread->mean)) : Json();
        object["self_max"] = part_of(spread, &Spread::max);
        object["max_rank"] = part_of(spread, &Spread::max_rank);
        return object;
    }

    static Json with_amounts(Json object, const MpiAmounts& amounts) {
        object["total"] = amounts.cost;
        object["calls"] = or_null(amounts.calls);
        object["wall_ns"] = or_null(amounts.wall_ns);
        return object;
    }

    Json row(MetricId id) const {
        const Metric& metric = profile_.metrics[id];
        return {{"name", metric.name},
                {"unit", metric.unit},
                {"total", summary_.metrics[id].total},
                {"samples", metric.sampled ? Json(summary_.metrics[id].samples) : Json()}};
    }

    Json row(const RankCost& cost) const {
        const Rank& rank = profile_.ranks[cost.rank];
        return {{"rank", rank.number},
                {"host", or_null(rank.host)},
                {"data", name_of(rank.data)},
                {"exit_code", or_null(rank.exit_code)},
                {"signal", rank.signal ? Json(signal_name(*rank.signal)) : Json()},
                {"total", part_of(cost.cost, &Split::total)},
                {"mpi", part_of(cost.cost, &Split::mpi)},
                {"startup", part_of(cost.cost, &Split::startup)},
                {"openmp_wait", part_of(cost.cost, &Split::openmp_wait)},
                {"wall_ns", or_null(rank.wall_ns)},
                {"mpi_wall_ns", part_of(cost.wall, &Split::mpi)},
                {"startup_wall_ns", part_of(cost.wall, &Split::startup)},
                {"unsampled_ns", or_null(cost.unsampled_ns)},
                {"lost_samples", rank.lost_samples},
                {"spawned_by", or_null(rank.spawned_by)}};
    }

    Json row(const FunctionCost& cost) const {
        Json object = with_self(declaration(cost.function), cost.self, cost.spread);
        object["total"] = or_null(cost.total);
        return object;
    }

    Json row(const LineCost& cost) const {
        return with_self(code(cost.line, "function"), cost.self, cost.spread);
    }

    static Json row(const Candidate& candidate) {
        return {{"path", candidate.path},
                {"found_by", candidate.found_by},
                {"accepted", candidate.accepted},
                {"reason", candidate.reason}};
    }

    Json row(const ModuleCost& cost) const {
        const Module& module = profile_.modules[cost.module];
        const ModuleSources& sources = symbols_.modules[cost.module];
        std::vector<Candidate> rejected = sources.candidates;
        std::erase_if(rejected, [](const Candidate& candidate) { return candidate.accepted; });
        Json object = with_self({{"path", module.path}, {"build_id", or_null(module.build_id)}}, cost.self,
                                cost.spread);
        object.update({{"unnamed", cost.unnamed},
                       {"matched", cost.matched},
                       {"symbols_from",
                        or_null(sources.matched_with.empty() ? sources.symbols_from : sources.matched_with)},
                       {"verified", sources.verified},
                       {"rejected", list(rejected)},
                       {"candidates", list(sources.candidates)},
                       {"remedy", or_null(sources.remedy)}});
        return object;
    }

    Json row(const MpiSite& site) const {
        return with_amounts({{"caller", site.caller ? code(*site.caller, "name") : Json()}}, site.amounts);
    }

    Json row(const MpiCall& call) const {
        Json object = with_amounts({{"name", call.name}}, call.amounts);
        object["startup"] = call.is_startup;
        object["sites"] = list(call.sites);
        return object;
    }

    Json row(const Imbalance& imbalance) const {
        return {{"rank", profile_.ranks[imbalance.rank].number},
                {"ratio", imbalance.ratio},
                {"waiting_in", or_null(imbalance.waiting_call)},
                {"text", describe_imbalance(report_, imbalance)}};
    }

    Json row(const ThreadCost& thread) const {
        return {{"rank", profile_.ranks[thread.rank].number},
                {"pid", unless_zero(thread.pid)},
                {"tid", unless_zero(thread.tid)},
                {"name", or_null(thread.name)},
                {"total", thread.total}};
    }

    Json row(const TreeRow& node) const {
        Json object = node.function ? declaration(node.function) : Json{{"name", "[cut stacks]"}};
        object.update(
            {{"depth", node.depth}, {"self", node.self}, {"total", node.total}, {"repeated", node.repeated}});
        return object;
    }

    const Report& report_;
    const Profile& profile_ = report_.profile;
    const Symbols& symbols_ = report_.symbols;
    const Summary& summary_ = report_.summary;
};

}  // namespace

std::string json_report(const Report& report) {
    return format_json(JsonReport{report}.document());
}

}  // namespace mpiprof
