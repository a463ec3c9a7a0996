// The scaling of a program, as a report.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "resolver/analysis/scaling/scaling.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t usual_code_rows = 8;

struct UseNames {
    const char* key;
    const char* label;
    const char* meaning;
};

/// In the order of TimeUse.
constexpr std::array<UseNames, time_use_count> use_names{{
    {"work", "work", "Computing that grows, or that is not divided among the ranks"},
    {"imbalance", "imbalance", "Waiting in MPI for ranks that compute more than the mean"},
    {"waiting", "waiting", "Other waiting for late ranks, as when the late rank changes"},
    {"transfer", "transfer", "Time in MPI while no rank is late"},
    {"mpi", "MPI", "Waiting and transfer, where a run cannot tell them apart"},
    {"io", "I/O", "Reading and writing files"},
    {"blocked", "blocked", "Sleeping and waiting for locks"},
    {"core_wait", "no core", "Ready to run, and waiting for a core"},
    {"openmp_wait", "OpenMP", "Waiting for OpenMP threads"},
    {"startup", "start-up", "Loading the program, and starting and finalizing MPI"},
    {"other", "other", "Not measured, or a rank has ended before the last one"},
}};

std::optional<double> loss_of(const ScaledRun& scaled, TimeUse use) {
    const bool needs_waits = use == TimeUse::waiting || use == TimeUse::transfer;
    const bool is_unknown = needs_waits && !scaled.run.knows_waits;
    return !scaled.losses || is_unknown ? std::nullopt : std::optional{(*scaled.losses)[use]};
}

Cell whole_ns(std::optional<double> ns) {
    return ns ? Cell{std::llround(*ns)} : Cell{nullptr};
}

/// People see the runs, but none of the code that each has.
TableOf<ScaledRun> table_of_runs(std::string_view key, std::vector<ScaledRun> runs) {
    TableOf<ScaledRun> table{key, std::move(runs)};
    table.add({"ranks", "ranks", Unit::count}, [](const ScaledRun& row) { return row.run.ranks; });
    return table;
}

DataTable run_table(const Scaling& scaling) {
    TableOf<ScaledRun> table = table_of_runs("runs", scaling.runs);
    table.is_main = true;
    table.add({"wall_ns", "wall time", Unit::nanoseconds, "Of the longest rank"},
              [](const ScaledRun& row) { return row.run.wall_ns; });
    table.add(
        {"speedup", "speed-up", Unit::ratio,
         scaling.is_weak ? "The work done in a second, against the first run" : "Against the first run"},
        &ScaledRun::speedup);
    table.add({"efficiency", "efficiency", Unit::share, "The speed-up, against a perfect one", 1},
              &ScaledRun::efficiency);
    table.add({"lost_ns", "lost", Unit::nanoseconds, "The wall time beyond that of perfect scaling"},
              [](const ScaledRun& row) {
                  return row.ideal_speedup == 1 ? Cell{0, ""} : whole_ns(row.lost_ns);
              });
    for (std::size_t place = 0; place < time_use_count; ++place) {
        table.add({std::string{"lost_"} + use_names.at(place).key + "_ns", "", Unit::nanoseconds},
                  [=](const ScaledRun& row) { return whole_ns(loss_of(row, static_cast<TimeUse>(place))); });
    }
    table.add({"run", "run", Unit::text}, [](const ScaledRun& row) { return row.run.name; });
    table.add({"repetitions", "", Unit::count}, &ScaledRun::repetitions);
    table.add({"shared_cores"}, [](const ScaledRun& row) { return row.run.shared_cores(); });
    table.add({.label = "note", .faint = true}, [](const ScaledRun& row) {
        if (row.run.shared_cores()) return std::string{"shared cores"};
        return row.repetitions > 1 ? "median of " + std::to_string(row.repetitions) : "";
    });
    return table;
}

/// Only the uses that lose a hundredth of the time in some run.
TableOf<ScaledRun> loss_table(std::vector<ScaledRun> runs) {
    std::erase_if(runs, [](const ScaledRun& run) { return !run.losses; });
    TableOf<ScaledRun> table = table_of_runs("", runs);
    for (std::size_t place = 0; place < time_use_count; ++place) {
        const auto share = [=](const ScaledRun& row) {
            return loss_of(row, static_cast<TimeUse>(place)).value_or(0) /
                   static_cast<double>(row.run.wall_ns);
        };
        if (std::ranges::any_of(runs, [&](const ScaledRun& row) { return std::abs(share(row)) >= 0.01; }))
            table.add({"", use_names.at(place).label, Unit::share, use_names.at(place).meaning, 1}, share);
    }
    if (table.columns.size() == 1) table.size = 0;
    return table;
}

Section loss_section(const Scaling& scaling) {
    DataTable plot = loss_table(scaling.runs);
    plot.widget = Widget::plot;
    DataTable table = loss_table({scaling.runs.begin() + 1, scaling.runs.end()});
    table.widget = Widget::wide_table;
    table.caption = "What is lost, in percent of each run's wall time";
    return {.key = "losses", .title = "Where the time is lost", .blocks = {plot, table}};
}

DataTable speedup_plot(const Scaling& scaling) {
    TableOf<ScaledRun> plot = table_of_runs("", scaling.runs);
    plot.widget = Widget::plot;
    if (scaling.is_weak) {
        plot.add({"", "efficiency", Unit::share, "", 1}, &ScaledRun::efficiency);
        plot.add({.label = "perfect", .unit = Unit::share, .whole = 1, .faint = true},
                 [](const ScaledRun&) { return 1; });
    } else {
        plot.add({"", "speed-up", Unit::ratio}, &ScaledRun::speedup);
        plot.add({.label = "perfect", .unit = Unit::ratio, .faint = true}, &ScaledRun::ideal_speedup);
    }
    return plot;
}

/// The loss, and the time of a rank in the first run and in the one that is judged.
TableOf<CodeScaling> code_table(std::string_view key, const std::vector<CodeScaling>& rows,
                                const Scaling& scaling) {
    TableOf<CodeScaling> table{key, rows};
    table.add({"lost_ns", "lost", Unit::nanoseconds, "The time beyond that of perfect scaling"},
              [](const CodeScaling& row) { return whole_ns(row.lost_ns); });
    for (const std::size_t place : {std::size_t{0}, scaling.judged}) {
        table.add(
            {"", count_of(scaling.runs[place].run.ranks, "rank"), Unit::nanoseconds, "The mean of the ranks"},
            [=](const CodeScaling& row) { return whole_ns(row.times[place].mean_ns); });
    }
    table.add({"mean_ns", "", Unit::nested}, [](const CodeScaling& row) {
        std::vector<std::int64_t> times;
        for (const CodeTime& time : row.times) times.push_back(std::llround(time.mean_ns));
        return times;
    });
    table.add({"within_noise"}, [](const CodeScaling& row) { return !row.is_clear; });
    table.choose_rows(&CodeScaling::is_clear);
    table.follows_top = true;
    table.usual_rows = usual_code_rows;
    return table;
}

/// From the last run that has the code.
auto last_known(std::string CodeTime::*text) {
    return [text](const CodeScaling& row) {
        std::string found;
        for (const CodeTime& time : row.times) found = (time.*text).empty() ? found : time.*text;
        return or_null(found);
    };
}

Section slow_function_section(const Scaling& scaling) {
    TableOf<CodeScaling> table = code_table("functions", scaling.functions, scaling);
    table.add({"imbalance_ns", "", Unit::nanoseconds},
              [](const CodeScaling& row) { return whole_ns(row.imbalance_ns); });
    table.add({"name", "function", Unit::function}, [](const CodeScaling& row) { return row.code.function; });
    std::vector<std::string> growths;
    for (const CodeScaling& row : scaling.functions) growths.push_back(describe_growth(scaling, row));
    table.add_column({"growth", "its work"}, [growths](std::size_t row) { return or_null(growths[row]); });
    table.add({.key = "module", .label = "module", .unit = Unit::path, .dispensable = 1, .faint = true},
              last_known(&CodeTime::module));
    table.add({.key = "mark", .label = "mark", .faint = true}, last_known(&CodeTime::mark));
    table.caption = "Functions that stop scaling, with the mean time of a rank";
    table.noun = "function";
    return {.key = "functions", .title = "Functions", .blocks = {table}};
}

Section slow_call_section(const Scaling& scaling) {
    TableOf<CodeScaling> table = code_table("call_sites", scaling.call_sites, scaling);
    table.add(
        {"wait_ns", "waiting", Unit::nanoseconds, "For late ranks, in the larger run"},
        [place = scaling.judged](const CodeScaling& row) { return whole_ns(row.times[place].wait_ns); });
    table.add({"call", "call"}, [](const CodeScaling& row) { return row.code.call; });
    table.add({"function", "called from", Unit::function},
              [](const CodeScaling& row) { return or_null(row.code.function); });
    table.add({"file"}, [](const CodeScaling& row) { return or_null(row.code.file); });
    table.add({"line", "", Unit::id}, [](const CodeScaling& row) { return unless_zero(row.code.line); });
    table.add({"", "source", Unit::text}, [](const CodeScaling& row) {
        return row.code.line == 0 ? "" : fmt::format("{}:{}", base_name(row.code.file), row.code.line);
    });
    table.add({.key = "mark", .label = "mark", .faint = true}, last_known(&CodeTime::mark));
    table.caption = "MPI calls that stop scaling, with the mean time of a rank";
    table.noun = "call site";
    return {.key = "call_sites", .title = "MPI calls", .blocks = {table}};
}

std::string verdict_on(const Scaling& scaling, bool has_findings) {
    const TimedRun& base = scaling.runs.front().run;
    const ScaledRun& judged = scaling.runs[scaling.judged];
    const auto wall_ns = static_cast<double>(judged.run.wall_ns);
    const std::string speed =
        scaling.is_weak ? "" : fmt::format("a speed-up of {:.2f} and ", judged.speedup());
    const std::string text =
        fmt::format("From {} to {} ranks, the wall time goes from {} to {}: {}an efficiency of {:.0f}%.",
                    base.ranks, judged.run.ranks, format_duration(base.wall_ns),
                    format_duration(judged.run.wall_ns), speed, 100 * judged.efficiency);
    if (base.shared_cores() || judged.run.shared_cores())
        return text + " Ranks shared cores, so this is not how the program scales.";
    const double startup_ns = loss_of(judged, TimeUse::startup).value_or(0);
    if (startup_ns >= 2 * least_share_of_finding * wall_ns) {
        return text + fmt::format(" Start-up loses {}, which matters less in a longer run.{}",
                                  format_duration(std::llround(startup_ns)),
                                  has_findings ? "" : " Nothing else stands out.");
    }
    return text + (judged.efficiency >= 0.9 && !has_findings ? " The program scales well." : "");
}

}  // namespace

Report scaling_report(const Scaling& scaling) {
    const std::vector<Finding> findings = scaling_findings(scaling);
    Section verdict{.key = "verdict",
                    .title = scaling.is_weak ? "Efficiency" : "Speed-up",
                    .opens_report = true,
                    .blocks = {Note{verdict_on(scaling, !findings.empty())}, speedup_plot(scaling)},
                    .findings = findings,
                    .warnings = scaling.warnings};
    verdict.fields = {{"scaling", scaling.is_weak ? "weak" : "strong"},
                      {"judged_ranks", scaling.runs[scaling.judged].run.ranks}};
    return {.title = fmt::format("{} scaling of {}", scaling.is_weak ? "Weak" : "Strong",
                                 base_name(scaling.runs.front().run.program)),
            .sections = {verdict,
                         {.key = "runs", .title = "Runs", .blocks = {run_table(scaling)}},
                         loss_section(scaling),
                         slow_function_section(scaling),
                         slow_call_section(scaling)}};
}

}  // namespace mpiprof
