#include "resolver/report/tool_json.hpp"

#include <cmath>

#include "resolver/report/count_wording.hpp"

namespace mpiprof {
namespace {

Json named_frames_json(const std::vector<NamedFrame>& frames) {
    Json list = Json::array();
    for (const auto& [function, module, file, line] : frames) {
        list.push_back({{"name", or_null(function)},
                        {"module", or_null(module)},
                        {"file", or_null(file)},
                        {"line", line != 0 ? Json(line) : Json()}});
    }
    return list;
}

Json memory_errors_json(const std::vector<MemoryError>& errors) {
    Json list = Json::array();
    for (const MemoryError& error : errors) {
        list.push_back({{"kind", error.kind},
                        {"what", error.what},
                        {"ranks", error.ranks},
                        {"count", error.count},
                        {"leaked_bytes", error.leaked_bytes},
                        {"inside_mpi", error.inside_mpi},
                        {"frames", named_frames_json(error.frames)},
                        {"origin", or_null(error.origin)},
                        {"origin_frames", named_frames_json(error.origin_frames)}});
    }
    return list;
}

Json traces_json(const std::vector<TracedRank>& traces) {
    Json list = Json::array();
    for (const TracedRank& trace : traces) {
        Json calls = Json::array();
        for (const auto& [name, tally] : trace.calls) {
            calls.push_back({{"name", name},
                             {"calls", tally.calls},
                             {"errors", tally.errors},
                             {"wall_ns", tally.wall_ns}});
        }
        list.push_back({{"rank", trace.rank},
                        {"calls", calls},
                        {"signal", or_null(trace.fatal_signal)},
                        {"last_calls", trace.last_calls}});
    }
    return list;
}

Json figure_value(const Figure& figure, std::optional<double> value) {
    if (!value) return nullptr;
    return figure.is_ratio() ? Json(*value) : Json(std::llround(*value));
}

Json figure_json(const Counts& counts, const Figure& figure) {
    const auto of_spread = [&](double FigureSpread::*field) {
        return figure.spread ? figure_value(figure, (*figure.spread).*field) : Json();
    };
    Json ranks = Json::array();
    for (std::size_t i = 0; i < counts.ranks.size(); ++i)
        ranks.push_back(
            {{"rank", counts.ranks[i].number}, {"value", figure_value(figure, figure.by_rank[i])}});
    Json repetitions = Json::array();
    for (const double total : figure.by_repetition) repetitions.push_back(figure_value(figure, total));
    return {{"name", figure.name},
            {"unit", name_of(figure.unit)},
            {"total", figure_value(figure, figure.total)},
            {"min", of_spread(&FigureSpread::min)},
            {"mean", of_spread(&FigureSpread::mean)},
            {"max", of_spread(&FigureSpread::max)},
            {"max_rank", figure.spread ? Json(figure.spread->max_rank) : Json()},
            {"ranks", std::move(ranks)},
            {"repetitions", std::move(repetitions)},
            {"multiplexed", figure.is_multiplexed()},
            {"running", figure.total ? Json(figure.running) : Json()},
            {"overhead", figure.total && !figure.is_ratio() ? Json(std::llround(figure.overhead)) : Json()},
            {"user_only", figure.user_only},
            {"unavailable", or_null(figure.unavailable)}};
}

void add_figures(Json& object, const Counts& counts, const CountedScope& scope) {
    object["counters"] = Json::array();
    object["ratios"] = Json::array();
    for (const Figure& figure : scope.figures)
        object[figure.is_ratio() ? "ratios" : "counters"].push_back(figure_json(counts, figure));
}

void add_counts_json(Json& document, const Counts& counts) {
    document["repetitions"] = counts.repetitions;
    add_figures(document, counts, counts.program);
    Json regions = Json::array();
    for (const CountedScope& scope : counts.regions) {
        Json region{{"name", scope.path.back()},
                    {"path", scope.path},
                    {"calls", scope.calls},
                    {"threads", scope.threads}};
        add_figures(region, counts, scope);
        regions.push_back(std::move(region));
    }
    document["regions"] = std::move(regions);
}

}  // namespace

void add_tool_results(Json& document, const ToolResults& results) {
    if (results.counts) add_counts_json(document, *results.counts);
    if (results.memory_errors) document["memory_errors"] = memory_errors_json(*results.memory_errors);
    if (results.traces) document["system_calls"] = traces_json(*results.traces);
}

}  // namespace mpiprof
