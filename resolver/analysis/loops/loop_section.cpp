// The hottest loops, each with its figures and advice.
#include <fmt/format.h>

#include "resolver/analysis/loops/loops.hpp"
#include "resolver/analysis/sections.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

using Bottleneck = CycleEstimate::Bottleneck;

std::string describe_work(const Loop& loop) {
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
    return work;
}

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

Json estimate_json(const Loop& loop) {
    if (!loop.estimate) return nullptr;
    const auto& [cycles, bottleneck, busiest_port, cpu] = *loop.estimate;
    const char* const limit = bottleneck == Bottleneck::dependency ? "dependency"
                              : bottleneck == Bottleneck::dispatch ? "dispatch"
                                                                   : "ports";
    return {{"cycles", cycles}, {"bottleneck", limit}, {"busiest_port", busiest_port}, {"cpu", cpu}};
}

std::string loop_place(const Loop& loop) {
    if (loop.file.empty()) return format_hex(value(loop.header));
    return fmt::format("{}:{}{}", base_name(loop.file), loop.first_line,
                       loop.last_line > loop.first_line ? fmt::format("-{}", loop.last_line) : "");
}

Entry loop_entry(const Analysis& analysis, const Loop& loop) {
    constexpr std::size_t longest_name = 80;
    Entry entry{fmt::format("{}  {} at {}", analysis.format_share(loop.cost),
                            shorten_name(marked_name(analysis.symbols, loop.function), longest_name),
                            loop_place(loop)),
                {Note{describe_work(loop)}, Note{describe_vectors(loop)}}};
    if (loop.estimate) entry.details.emplace_back(Note{describe_estimate(*loop.estimate)});
    if (loop.iterations)
        entry.details.emplace_back(Note{count_of(static_cast<std::uint64_t>(*loop.iterations), "iteration")});
    entry.details.emplace_back(Note{"=> " + loop_advice(loop)});
    return entry;
}

DataTable loop_table(const Analysis& analysis, std::vector<Loop> loops) {
    TableOf<Loop> table{"loops", std::move(loops)};
    const auto function = [&](const Loop& loop) -> const Function& {
        return analysis.symbols.functions[loop.function];
    };
    table.add({"function"}, [=](const Loop& loop) { return function(loop).name; });
    table.add({"module"}, [&, function](const Loop& loop) {
        return analysis.profile.modules[function(loop).module].path;
    });
    table.add({"named_by"}, [=](const Loop& loop) { return name_of(function(loop).named_by); });
    table.add({"verified"}, [&, function](const Loop& loop) {
        return analysis.symbols.modules[function(loop).module].verified;
    });
    table.add({"address"}, [](const Loop& loop) { return format_hex(value(loop.header)); });
    table.add({"file"}, [](const Loop& loop) { return or_null(loop.file); });
    table.add({"first_line"},
              [](const Loop& loop) { return loop.file.empty() ? Json() : Json(loop.first_line); });
    table.add({"last_line"},
              [](const Loop& loop) { return loop.file.empty() ? Json() : Json(loop.last_line); });
    table.add({"self"}, &Loop::cost);
    table.add({"iterations"}, &Loop::iterations);
    table.add({"instructions"}, [](const Loop& loop) { return loop.body.size(); });
    for (const auto& [key, count] : {std::pair{"flops", &Loop::flops},
                                     {"vector_flops", &Loop::vector_flops},
                                     {"bytes_loaded", &Loop::bytes_loaded},
                                     {"bytes_stored", &Loop::bytes_stored},
                                     {"vector_bits", &Loop::vector_bits},
                                     {"divisions", &Loop::divisions},
                                     {"square_roots", &Loop::square_roots},
                                     {"calls", &Loop::calls},
                                     {"spills", &Loop::spills},
                                     {"undecoded", &Loop::undecoded}})
        table.add({key}, count);
    table.add({"cpu_vector_bits"}, &Loop::cpu_vector_bits);
    table.add({"branchy"}, &Loop::branchy);
    table.add({"estimate", "", Unit::nested}, estimate_json);
    table.add({"advice"}, loop_advice);
    table.entry = table.of_row([&](const Loop& loop) { return loop_entry(analysis, loop); });
    return table;
}

}  // namespace

Section loop_section(const Analysis& analysis) {
    // Each estimate starts llvm-mca, so a report leaves the lesser loops to `mpiprof loops`.
    HotLoops found = find_hot_loops(analysis, {.least_share = least_share_of_finding});
    Section section{
        .key = "loops", .title = "Hot loops", .blocks = {loop_table(analysis, std::move(found.loops))}};
    // These concern the loops alone, and cast no doubt on the rest of the report.
    for (const auto& [what, cause, remedy] : found.warnings)
        section.blocks.emplace_back(Note{cause.empty() ? what : what + "; " + cause, remedy});
    return section;
}

Report loop_report(std::shared_ptr<const NamedMeasurements> job, const View& view,
                   const LoopRequest& request) {
    const std::shared_ptr<const Analysis> analysis{new Analysis{std::move(job), view}};
    HotLoops found = find_hot_loops(*analysis, request);
    Section section{.blocks = {loop_table(*analysis, found.loops)}, .warnings = found.warnings};
    section.fields = {{"metric", or_null(analysis->metric.name)}, {"total", analysis->summary.cost.total}};
    if (!analysis->summary.metric) {
        section.blocks.emplace_back(Note{
            "This run has no profile to tell which loops are hot. Record one with --tool=sample or callgrind."});
    } else if (found.loops.empty() && found.warnings.empty()) {
        section.blocks.emplace_back(Note{"No loop of the most expensive functions has any cost."});
    }
    Report report = empty_report(analysis);
    report.sections = {section,
                       {.warnings = library_findings(*analysis).warnings},
                       {.warnings = job_section(*analysis).warnings}};
    return report;
}

}  // namespace mpiprof
