#include "resolver/report/loop_report.hpp"

#include <fmt/format.h>

#include "resolver/report/json.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

using Bottleneck = CycleEstimate::Bottleneck;

std::string describe_vectors(const Loop& loop) {
    std::string text = "scalar";
    if (loop.vector_bits > 0) text = fmt::format("{}-bit vectors", loop.vector_bits);
    if (loop.vector_flops > 0)
        text += fmt::format(" for {}% of the flops", 100 * loop.vector_flops / loop.flops);
    return text + (loop.cpu_vector_bits ? fmt::format("; the CPU has {} bits", *loop.cpu_vector_bits) : "");
}

std::string describe_estimate(const CycleEstimate& estimate) {
    const std::string limit = estimate.bottleneck == Bottleneck::dependency ? "a loop-carried dependency"
                              : estimate.bottleneck == Bottleneck::dispatch ? "the dispatch width"
                                                                            : "port " + estimate.busiest_port;
    return fmt::format("at best {:.1f} cycles an iteration on {}, limited by {}", estimate.cycles,
                       estimate.cpu, limit);
}

Json estimate_json(const CycleEstimate& estimate) {
    const char* const limit = estimate.bottleneck == Bottleneck::dependency ? "dependency"
                              : estimate.bottleneck == Bottleneck::dispatch ? "dispatch"
                                                                            : "ports";
    return {{"cycles", estimate.cycles},
            {"bottleneck", limit},
            {"busiest_port", estimate.busiest_port},
            {"cpu", estimate.cpu}};
}

Json loop_json(const Report& report, const Loop& loop) {
    const Function& function = report.symbols.functions[loop.function];
    const auto line = [&](std::uint32_t number) { return loop.file.empty() ? Json() : Json(number); };
    return {{"function", function.name},
            {"module", report.profile.modules[function.module].path},
            {"named_by", name_of(function.named_by)},
            {"verified", report.symbols.modules[function.module].verified},
            {"address", format_hex(value(loop.header))},
            {"file", or_null(loop.file)},
            {"first_line", line(loop.first_line)},
            {"last_line", line(loop.last_line)},
            {"self", loop.cost},
            {"iterations", or_null(loop.iterations)},
            {"instructions", loop.body.size()},
            {"flops", loop.flops},
            {"vector_flops", loop.vector_flops},
            {"bytes_loaded", loop.bytes_loaded},
            {"bytes_stored", loop.bytes_stored},
            {"vector_bits", loop.vector_bits},
            {"cpu_vector_bits", or_null(loop.cpu_vector_bits)},
            {"divisions", loop.divisions},
            {"square_roots", loop.square_roots},
            {"calls", loop.calls},
            {"spills", loop.spills},
            {"undecoded", loop.undecoded},
            {"branchy", loop.branchy},
            {"estimate", loop.estimate ? estimate_json(*loop.estimate) : Json()},
            {"advice", loop_advice(loop)}};
}

}  // namespace

std::string loop_place(const Loop& loop) {
    if (loop.file.empty()) return format_hex(value(loop.header));
    return fmt::format("{}:{}{}", base_name(loop.file), loop.first_line,
                       loop.last_line > loop.first_line ? fmt::format("-{}", loop.last_line) : "");
}

std::vector<std::string> loop_figures(const Loop& loop) {
    std::string work = fmt::format("{}: {}, {}, {} loaded, {} stored",
                                   loop.branchy ? "all branches together" : "an iteration",
                                   count_of(loop.body.size(), "instruction"), count_of(loop.flops, "flop"),
                                   count_of(loop.bytes_loaded, "byte"), format_count(loop.bytes_stored));
    for (const auto& [count, noun] : {std::pair{loop.divisions, "division"},
                                      {loop.square_roots, "square root"},
                                      {loop.calls, "call"},
                                      {loop.spills, "spill"}}) {
        if (count > 0) work += ", " + count_of(count, noun);
    }
    std::vector<std::string> figures{work, describe_vectors(loop)};
    if (loop.estimate) figures.push_back(describe_estimate(*loop.estimate));
    if (loop.iterations)
        figures.push_back(count_of(static_cast<std::uint64_t>(*loop.iterations), "iteration"));
    return figures;
}

std::string loops_text(const Report& report) {
    const std::string margin(8, ' ');
    std::string text = wrap(printable(describe_job(report)), report.style.width, "", 2);
    if (!report.summary.metric) {
        text +=
            '\n' +
            wrap(
                "This run has no profile to tell which loops are hot. Record one with --tool=perf or callgrind.",
                report.style.width);
    } else if (report.loops.empty()) {
        text += "\nThe hot functions have no loops that carry cost.\n";
    }
    for (const Loop& loop : report.loops) {
        const std::string place = printable(" at " + loop_place(loop));
        const std::size_t room =
            report.style.width - std::min(margin.size() + text_width(place), report.style.width / 2);
        const std::string name = shorten_name(printable(marked_name(report.symbols, loop.function)), room);
        text += '\n' +
                paint(fmt::format("{:>6}  {}{}", format_share(report, loop.cost), name, place), Ink::bold,
                      report.style) +
                '\n';
        for (const std::string& figure : loop_figures(loop))
            text += wrap(printable(figure), report.style.width, margin, margin.size() + 2);
        text += wrap(loop_advice(loop), report.style.width, "     => ", margin.size());
    }
    if (!report.warnings.empty()) text += '\n';
    for (const Problem& warning : report.warnings) text += format_warning(warning, report.style);
    return text;
}

std::string loops_json(const Report& report) {
    Json loops = Json::array();
    for (const Loop& loop : report.loops) loops.push_back(loop_json(report, loop));
    const MetricId metric = report.summary.metric;
    return format_json({{"schema", 1},
                        {"metric", metric ? Json(report.profile.metrics[metric].name) : Json()},
                        {"total", report.summary.cost.total},
                        {"loops", loops},
                        {"warnings", warnings_json(report.warnings)}});
}

}  // namespace mpiprof
