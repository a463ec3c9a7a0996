// The hottest loops, each with its figures and advice.
#include <fmt/format.h>

#include <cmath>

#include "resolver/analysis/loops/loops.hpp"
#include "resolver/analysis/losses.hpp"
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

std::string describe_addresses(const Loop& loop) {
    std::vector<std::string> facts;
    if (const std::int64_t stride = loop.stride_bytes().value_or(0))
        facts.push_back("a stride of up to " + count_of(static_cast<std::uint64_t>(stride), "byte"));
    if (loop.has_variable_stride && !loop.stride_bytes())
        facts.emplace_back("a stride that is set at run time");
    if (loop.gathers > 0) facts.push_back(count_of(loop.gathers, "gather"));
    return facts.empty() ? "" : "; " + join(facts, ", ");
}

std::string limit_in_words(const CycleEstimate& estimate) {
    return estimate.bottleneck == Bottleneck::dependency ? "a dependency between iterations"
           : estimate.bottleneck == Bottleneck::dispatch ? "the number of its instructions"
                                                         : "its " + estimate.port_work;
}

Json estimate_json(const Loop& loop) {
    if (!loop.estimate) return nullptr;
    const CycleEstimate& estimate = *loop.estimate;
    const char* const bottleneck = estimate.bottleneck == Bottleneck::dependency ? "dependency"
                                   : estimate.bottleneck == Bottleneck::dispatch ? "dispatch"
                                                                                 : "ports";
    return {{"cycles", estimate.cycles},
            {"bottleneck", bottleneck},
            {"busiest_port", estimate.busiest_port},
            {"limit", limit_in_words(estimate)},
            {"cpu", estimate.cpu}};
}

Json bound_json(const Loop& loop) {
    constexpr std::array names{"", "memory", "arithmetic", "dependency", "division"};
    return or_null(std::string{names[static_cast<std::size_t>(loop.bound())]});
}

struct ShareOfLoop {
    const char* key;
    const char* words;
    MeasuredLoop::Figure MeasuredLoop::*figure;
};

constexpr std::array<ShareOfLoop, 3> shares_of_original{{
    {"in_cache", "with its data in cache", &MeasuredLoop::in_cache},
    {"without_memory", "without loads and stores", &MeasuredLoop::without_memory},
    {"without_arithmetic", "without arithmetic", &MeasuredLoop::without_arithmetic},
}};
constexpr std::array<ShareOfLoop, 3> shares_in_cache{{
    {"chain_alone", "its dependency chain alone", &MeasuredLoop::chain_alone},
    {"without_division", "without division", &MeasuredLoop::without_division},
    {"with_known_branches", "with its branches foreseen", &MeasuredLoop::with_known_branches},
}};

std::optional<std::int64_t> saved_ns(const Analysis& analysis, const Loop& loop,
                                     std::optional<double> share) {
    const std::optional<double> ns = wall_ns_of(analysis, loop.cost);
    return ns && share ? std::optional{std::llround(*ns * *share)} : std::nullopt;
}

Json measured_json(const Analysis& analysis, const Loop& loop) {
    if (!loop.measured || !loop.measured->ns_per_iteration) return nullptr;
    const MeasuredLoop& measured = *loop.measured;
    const LoopSavings savings = loop_savings(loop);
    Json record{{"samples", measured.samples},
                {"iterations", measured.iterations ? Json(std::llround(*measured.iterations)) : Json()}};
    Json quartiles;
    const auto add = [&](const char* key, const MeasuredLoop::Figure& figure) {
        record[key] = figure ? Json(figure->median) : Json();
        quartiles[key] = figure ? Json{figure->low, figure->high} : Json();
    };
    add("ns_per_iteration", measured.ns_per_iteration);
    for (const auto& shares : {shares_of_original, shares_in_cache}) {
        for (const ShareOfLoop& share : shares) add(share.key, measured.*share.figure);
    }
    record["quartiles"] = quartiles;
    record["locality_saves_ns"] = or_null(saved_ns(analysis, loop, savings.by_locality));
    record["vectors_save_ns"] = or_null(saved_ns(analysis, loop, savings.by_vectors));
    record["gaps"] = measured.gaps;
    return record;
}

void add_shares(Entry& entry, const char* opening, std::span<const ShareOfLoop> shares,
                const MeasuredLoop& measured) {
    std::vector<std::string> parts;
    for (const auto& [key, words, member] : shares) {
        const MeasuredLoop::Figure& figure = measured.*member;
        if (!figure) continue;
        parts.push_back(fmt::format("{} {:.0f}% ({:.0f}-{:.0f})", words, 100 * figure->median,
                                    100 * figure->low, 100 * figure->high));
    }
    if (!parts.empty()) entry.details.emplace_back(Note{opening + join(parts, ", ")});
}

void add_measurement(Entry& entry, const Analysis& analysis, const Loop& loop, const MeasuredLoop& measured) {
    const auto say = [&](std::string text) { entry.details.emplace_back(Note{std::move(text)}); };
    if (!measured.ns_per_iteration) return say("not measured: " + measured.doubt);
    const auto [low, median, high] = *measured.ns_per_iteration;
    say(fmt::format(
        "measured: {:.3g} ns an iteration ({:.3g}-{:.3g} in {}), {}", median, low, high,
        count_of(measured.samples, "sample"),
        measured.iterations
            ? count_of(static_cast<std::uint64_t>(std::llround(*measured.iterations)), "iteration") +
                  " each time"
            : "when it is repeated"));
    add_shares(entry, "of that time: ", shares_of_original, measured);
    add_shares(entry, "of its time in cache: ", shares_in_cache, measured);
    std::ranges::for_each(measured.gaps, say);
    if (!measured.doubt.empty()) say("no single limit: " + measured.doubt);

    const LoopSavings savings = loop_savings(loop);
    std::vector<std::string> parts;
    for (const auto& [cure, share] :
         {std::pair{"better locality", savings.by_locality}, {"full vectors", savings.by_vectors}}) {
        if (const auto ns = saved_ns(analysis, loop, share))
            parts.push_back(fmt::format(
                "{} {}", cure,
                format_percent(static_cast<double>(*ns), static_cast<double>(job_wall_ns(analysis)))));
    }
    if (!parts.empty()) say("the most that could be saved of the job's wall time: " + join(parts, ", "));
}

Entry loop_entry(const Analysis& analysis, const Loop& loop) {
    constexpr std::size_t longest_name = 80;
    Entry entry{fmt::format("{}  {} at {}", analysis.format_share(loop.cost),
                            shorten_name(marked_name(analysis.symbols, loop.function), longest_name),
                            loop_place(loop)),
                {Note{describe_work(loop)}, Note{describe_vectors(loop) + describe_addresses(loop)}}};
    if (loop.estimate && !(loop.measured && loop.measured->ns_per_iteration)) {
        entry.details.emplace_back(Note{
            fmt::format("with its data in cache, at best {:.1f} cycles an iteration on {}, because of {}",
                        loop.estimate->cycles, loop.estimate->cpu, limit_in_words(*loop.estimate))});
    }
    if (loop.measured) add_measurement(entry, analysis, loop, *loop.measured);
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
    table.add({"stride_bytes"}, &Loop::stride_bytes);
    table.add({"variable_stride"}, &Loop::has_variable_stride);
    table.add({"gathers"}, &Loop::gathers);
    table.add({"flags"}, [](const Loop& loop) { return or_null(loop.flags); });
    table.add({"bound"}, bound_json);
    table.add({"measured", "", Unit::nested},
              [&](const Loop& loop) { return measured_json(analysis, loop); });
    table.add({"doubt"},
              [](const Loop& loop) { return or_null(loop.measured.value_or(MeasuredLoop{}).doubt); });
    table.add({"advice"}, loop_advice);
    table.entry = table.of_row([&](const Loop& loop) { return loop_entry(analysis, loop); });
    return table;
}

}  // namespace

std::string loop_place(const Loop& loop) {
    if (loop.file.empty()) return format_hex(value(loop.header));
    return fmt::format("{}:{}{}", base_name(loop.file), loop.first_line,
                       loop.last_line > loop.first_line ? fmt::format("-{}", loop.last_line) : "");
}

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
                       flag_section(*analysis),
                       {.warnings = library_findings(*analysis).warnings},
                       {.warnings = job_section(*analysis).warnings}};
    return report;
}

}  // namespace mpiprof
