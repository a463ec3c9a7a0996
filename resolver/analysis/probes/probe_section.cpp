// The probed functions: how often, how long, how evenly, from where, and on which ranks.
#include <fmt/format.h>

#include <algorithm>

#include "resolver/analysis/code_columns.hpp"
#include "resolver/analysis/probes/probe_sums.hpp"
#include "resolver/analysis/sections.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t usual_probe_rows = 12;
constexpr std::size_t probes_in_detail = 3;
constexpr std::size_t callers_in_detail = 4;
constexpr std::size_t histogram_width = 24;

/// A row of a table that belongs to one probe.
template <class Part>
struct OfProbe {
    std::string name;
    std::string module;
    Part part;
    bool is_shown = false;
};

template <class Part>
TableOf<OfProbe<Part>> part_table(const char* key, const char* caption, std::span<const ProbeSum> probes,
                                  std::size_t shown_parts, const auto& parts_of) {
    std::vector<OfProbe<Part>> rows;
    for (std::size_t place = 0; place < probes.size(); ++place) {
        std::size_t count = 0;
        for (const Part& part : parts_of(probes[place]))
            rows.push_back({probes[place].name, probes[place].module, part,
                            place < probes_in_detail && count++ < shown_parts});
    }
    TableOf<OfProbe<Part>> table{key, std::move(rows)};
    table.caption = caption;
    table.add({"name", "probe", Unit::function}, &OfProbe<Part>::name);
    table.add({"module"}, &OfProbe<Part>::module);
    if (table.choose_rows(&OfProbe<Part>::is_shown).empty()) table.widget = Widget::hidden;
    return table;
}

struct DurationClass {
    std::int64_t from_ns = 0;
    std::int64_t calls = 0;
    std::int64_t most_calls = 0;  ///< of any class
};

std::vector<DurationClass> histogram_of(const ProbeSum& probe) {
    const std::vector<std::int64_t>& timed = probe.times.timed;
    std::vector<DurationClass> classes;
    for (std::size_t number = 0; number < std::min(timed.size(), duration_classes); ++number) {
        if (timed[number] != 0)
            classes.push_back({(std::int64_t{1} << number) / 2, timed[number], std::ranges::max(timed)});
    }
    return classes;
}

DataTable histogram_table(std::span<const ProbeSum> probes) {
    using Row = OfProbe<DurationClass>;
    auto table = part_table<DurationClass>("probe_histogram", "How long their calls took", probes, SIZE_MAX,
                                           histogram_of);
    table.add({"from_ns", "from", Unit::nanoseconds}, [](const Row& row) { return row.part.from_ns; });
    table.add({"below_ns", "below", Unit::nanoseconds},
              [](const Row& row) { return std::max<std::int64_t>(2 * row.part.from_ns, 1); });
    table.add({"calls", "calls", Unit::count}, [](const Row& row) { return row.part.calls; });
    table.add({.label = "histogram", .dispensable = 1}, [](const Row& row) {
        const double share = static_cast<double>(row.part.calls) / static_cast<double>(row.part.most_calls);
        return std::string(static_cast<std::size_t>(std::clamp(share, 0.0, 1.0) * histogram_width), '#');
    });
    return table;
}

DataTable caller_table(const Analysis& analysis, std::span<const ProbeSum> probes) {
    using Row = OfProbe<CallsOfCaller>;
    const Symbols& symbols = analysis.symbols;
    auto table =
        part_table<CallsOfCaller>("probe_callers", "Where they are called", probes, callers_in_detail,
                                  [](const ProbeSum& probe) { return probe.callers; });
    const auto frame = [](const Row& row) { return row.part.caller.value_or(Frame{}); };
    table.add({"calls", "calls", Unit::count}, [](const Row& row) { return row.part.calls; });
    table.add({"wall_ns", "time", Unit::nanoseconds}, [](const Row& row) { return row.part.wall_ns; });
    table.add({"caller", "called from", Unit::function}, [&symbols](const Row& row) {
        return row.part.caller ? Cell{symbols.functions[row.part.caller->function].name,
                                      marked_name(symbols, row.part.caller->function)}
                               : Cell{nullptr, "?"};
    });
    table.add({"file"},
              [&symbols, frame](const Row& row) { return or_null(source_path(symbols, frame(row).file)); });
    table.add({"line", "", Unit::id}, [frame](const Row& row) { return unless_zero(frame(row).line); });
    table.add({"", "source", Unit::text}, [&symbols, frame](const Row& row) {
        return short_source(symbols, frame(row).file, frame(row).line);
    });
    return table;
}

DataTable probe_rank_table(std::span<const ProbeSum> probes, const View& view) {
    using Row = OfProbe<CallsOfRank>;
    auto table =
        part_table<CallsOfRank>("probe_ranks", "Their calls on each rank", probes,
                                view.shows(Grouping::rank) ? SIZE_MAX : 0, [](const ProbeSum& probe) {
                                    return probe.times.calls > 0 ? probe.ranks : std::vector<CallsOfRank>{};
                                });
    table.add({"rank", "rank", Unit::rank}, [](const Row& row) { return row.part.rank; });
    table.add({"calls", "calls", Unit::count}, [](const Row& row) { return row.part.calls; });
    table.add({"wall_ns", "time", Unit::nanoseconds}, [](const Row& row) { return row.part.wall_ns; });
    table.usual_rows = usual_probe_rows;
    table.noun = "row";
    return table;
}

/// What a reader must know to trust its figures; empty where that is nothing.
std::string caveat_of(const ProbeSum& probe) {
    std::vector<std::string> caveats;
    const std::int64_t untimed = probe.times.calls - probe.times.timed_calls();
    if (!probe.remark.empty()) caveats.push_back(probe.remark);
    if (untimed > 0 && probe.remark.empty())
        caveats.push_back(count_of(static_cast<std::uint64_t>(untimed), "call") +
                          " had no time, as after an exception, a longjmp or an exit");
    if (probe.inlined_copies > 0)
        caveats.push_back("calls of the copies that the compiler has inlined in " +
                          count_of(probe.inlined_copies, "place") + " are not counted");
    return join(caveats, "; ");
}

void add_probe_names(TableOf<ProbeSum>& table) {
    table.add({"name", "function", Unit::function}, [](const ProbeSum& probe) {
        return Cell{probe.name, probe.name + (probe.is_code_match ? " [code-match]" : "")};
    });
    table.add({.key = "module", .label = "module", .unit = Unit::path, .dispensable = 3, .faint = true},
              &ProbeSum::module);
    table.add({"file"}, [](const ProbeSum& probe) { return or_null(probe.source_file); });
    table.add({"code_match"}, &ProbeSum::is_code_match);
    table.usual_rows = usual_probe_rows;
    table.noun = "function";
}

DataTable probe_table(const std::vector<ProbeSum>& probes, bool has_many_ranks) {
    TableOf<ProbeSum> table{"probes", probes};
    table.caption = "Probed functions";
    const auto if_timed = [](auto get) {
        return [get](const ProbeSum& probe) {
            return probe.times.timed.empty() ? Json() : Json(std::invoke(get, probe.times));
        };
    };
    table.add({"calls", "calls", Unit::count, "Without those that a compiler has inlined"},
              [](const ProbeSum& probe) { return probe.times.calls; });
    table.add({"timed_calls", "", Unit::count},
              [](const ProbeSum& probe) { return probe.times.timed_calls(); });
    table.add({"wall_ns", "time", Unit::nanoseconds,
               "Of the timed calls, with their callees, summed over threads and ranks"},
              [](const ProbeSum& probe) {
                  const ProbeTimes& times = probe.times;
                  if (times.timed.empty() && times.calls > 0) return Cell{nullptr, "-"};
                  return Cell{times.wall_ns, (times.timed_calls() < times.calls ? "> " : "") +
                                                 format_duration(times.wall_ns)};
              });
    table.add({"min_ns", "shortest", Unit::nanoseconds}, if_timed(&ProbeTimes::min_ns));
    table.add({"mean_ns", "mean", Unit::nanoseconds, "The time, divided by the timed calls"},
              if_timed([](const ProbeTimes& times) {
                  return times.wall_ns / std::max<std::int64_t>(times.timed_calls(), 1);
              }));
    table.add({"max_ns", "longest", Unit::nanoseconds}, if_timed(&ProbeTimes::max_ns));
    const auto of_rank = [&](const char* key, const char* label, Unit unit, const char* meaning, bool is_most,
                             auto field) {
        table.add({key, has_many_ranks ? label : "", unit, meaning, 0, 2}, [=](const ProbeSum& probe) {
            const auto [least, most] =
                std::ranges::minmax_element(probe.ranks, {}, [](const CallsOfRank& one) {
                    return std::pair{one.wall_ns, one.calls};
                });
            return std::invoke(field, is_most ? *most : *least);
        });
    };
    of_rank("rank_min_ns", "min", Unit::nanoseconds, "The least time of any rank", false,
            &CallsOfRank::wall_ns);
    of_rank("rank_max_ns", "max", Unit::nanoseconds, "The most time of any rank", true,
            &CallsOfRank::wall_ns);
    of_rank("max_rank", "rank", Unit::id, "The rank with the most time", true, &CallsOfRank::rank);
    add_probe_names(table);
    table.add({"inlined_copies", "", Unit::count}, &ProbeSum::inlined_copies);
    table.add({"remark"}, [](const ProbeSum& probe) { return or_null(caveat_of(probe)); });
    for (const ProbeSum& probe : first_rows(probes, usual_probe_rows)) {
        if (const std::string caveat = caveat_of(probe); !caveat.empty())
            table.footnotes.push_back(shorten_name(probe.name, 60) + ": " + caveat + '.');
    }
    if (std::ranges::none_of(first_rows(probes, usual_probe_rows), &ProbeSum::inlined_copies))
        table.footnotes.emplace_back("Calls that a compiler has inlined are not counted.");
    if (probes.empty()) table.widget = Widget::hidden;
    return table;
}

DataTable refusal_table(const std::vector<ProbeSum>& refused, std::size_t all) {
    TableOf<ProbeSum> table{"refused_probes", refused};
    table.caption = fmt::format("{} of {} could not take a probe", format_count(std::ssize(refused)),
                                count_of(all, "function"));
    add_probe_names(table);
    table.add({"reason", "because", Unit::word}, &ProbeSum::remark);
    if (refused.empty()) table.widget = Widget::hidden;
    return table;
}

}  // namespace

Section probe_section(const Analysis& analysis) {
    std::vector<ProbeSum> probes = sum_probes(analysis);
    const std::size_t all = probes.size();
    std::vector<ProbeSum> refused;
    std::ranges::copy_if(probes, std::back_inserter(refused), &ProbeSum::is_refused);
    std::erase_if(probes, [](const ProbeSum& probe) { return probe.is_refused; });
    Section section{.key = "probes",
                    .title = "Probes",
                    .blocks = {probe_table(probes, analysis.summary.ranks.size() > 1)}};
    if (all == 0) return section;
    section.blocks.insert(section.blocks.end(),
                          {histogram_table(probes), caller_table(analysis, probes),
                           probe_rank_table(probes, analysis.view), refusal_table(refused, all)});
    return section;
}

}  // namespace mpiprof
