// Who waits for whom: the efficiencies, the division of the time in MPI, and each call site's waits with
// their causes.
#include <fmt/format.h>

#include <array>

#include "resolver/analysis/sections.hpp"
#include "resolver/analysis/waits/balance.hpp"
#include "resolver/analysis/waits/wait_findings.hpp"
#include "resolver/analysis/waits/wait_split.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

/// Of the wall time. The summary explains less time in MPI only when it is asked to be verbose.
constexpr double notable_mpi_share = 0.1;

/// Of the time in MPI.
constexpr double negligible_wait_share = 0.2;

std::string whole_percent(double share) {
    return fmt::format("{:.0f}%", 100 * share);
}

Note efficiency_note(const Efficiency& efficiency) {
    return {.text = fmt::format("{} of the time is outside MPI: load balance {}, communication {}",
                                whole_percent(efficiency.parallel()), whole_percent(efficiency.load_balance),
                                whole_percent(efficiency.communication)),
            .label = "Efficiency"};
}

/// "Of the time in MPI, about 71% is waiting for late ranks and 29% is transfer."
std::string describe_division(const Waits& waits, double mpi_ns) {
    const auto share = [&](std::int64_t ns) { return std::min(static_cast<double>(ns) / mpi_ns, 1.0); };
    const double waiting = share(waits.total_ns.value_or(0));
    const char* const about = waits.is_estimate ? "about " : "";
    std::string text =
        waiting < negligible_wait_share && share(waits.transfer_ns) > 0.5
            ? fmt::format("Hardly any rank is late: {}{} of the time in MPI is transfer, and {} is waiting.",
                          about, whole_percent(share(waits.transfer_ns)), whole_percent(waiting))
            : fmt::format("Of the time in MPI, {}{} is waiting for late ranks, and {} is transfer.", about,
                          whole_percent(waiting), whole_percent(share(waits.transfer_ns)));
    if (share(waits.file_ns) >= 0.05)
        text +=
            fmt::format(" {} is reading and writing files with MPI-IO.", whole_percent(share(waits.file_ns)));
    if (share(waits.undivided_ns) >= 0.05)
        text += fmt::format(" {} is in calls that could not be divided.",
                            whole_percent(share(waits.undivided_ns)));
    return text;
}

std::optional<Note> waiting_note(const Analysis& analysis, bool has_finding) {
    const Waits& waits = *analysis.waits;
    const WallTime wall = analysis.summary.wall.value_or(WallTime{});
    const bool is_notable =
        static_cast<double>(wall.mpi) >= notable_mpi_share * static_cast<double>(wall.total());
    const bool is_wanted = analysis.view.explore || analysis.view.verbose ||
                           (is_notable && (!has_finding || waits.clock_error_ns));
    if (!waits.total_ns || wall.mpi <= 0 || !is_wanted) return std::nullopt;

    std::string text = describe_division(waits, static_cast<double>(wall.mpi));
    const auto is_much = [&](std::int64_t ns) {
        return static_cast<double>(ns) >= negligible_wait_share * static_cast<double>(wall.mpi);
    };
    if (!has_finding && !waits.causes.empty() && is_much(waits.causes.front().ns))
        text += " The main cause is " + describe_cause(analysis.symbols, waits.causes.front()) + ".";
    // On a shared core, a rank also stays in its call after the message has come.
    if (is_much(waits.transfer_ns) &&
        static_cast<double>(wall.core_wait) >= notable_mpi_share * static_cast<double>(wall.outside_mpi()))
        text += " The transfer includes time without a core.";
    if (waits.clock_error_ns)
        text += " The hosts' clocks were aligned to within " + format_duration(*waits.clock_error_ns) + ".";
    return Note{.text = text, .label = "Waiting"};
}

Json cause_records(const Symbols& symbols, const WaitCauses& causes) {
    // In the order of Lateness.
    constexpr std::array activities{"compute", "turn", "io", "blocked", "core_wait", "mpi", "unmeasured"};
    Json records = Json::array();
    for (const WaitCause& cause : causes) {
        records.push_back(
            {{"function", cause.function ? Json(symbols.functions[cause.function].name) : Json()},
             {"ranks", cause.ranks},
             {"ns", cause.ns},
             {"activity", activities[static_cast<std::size_t>(cause.lateness)]}});
    }
    return records;
}

DataTable wait_table(const Analysis& analysis) {
    static constexpr std::array kinds{"collective", "late-sender", "late-receiver"};  // as in WaitKind
    const Symbols& symbols = analysis.symbols;
    const auto whole_ns = static_cast<double>(analysis.summary.wall.value_or(WallTime{}).total());
    const auto caller = [](const SiteWait& row) { return row.site.caller.value_or(Frame{}); };

    TableOf<SiteWait> table{"waits", analysis.waits->sites};
    table.add({"wait_ns", "waiting", Unit::share, "The share of all ranks' wall time", whole_ns},
              &SiteWait::wait_ns);
    table.add({"call", "MPI call"}, [](const SiteWait& row) { return row.site.call; });
    table.add({"", "source", Unit::text}, [&symbols, caller](const SiteWait& row) {
        return short_source(symbols, caller(row).file, caller(row).line);
    });
    table.add({.key = "kind", .label = "kind", .dispensable = 1},
              [](const SiteWait& row) { return kinds[static_cast<std::size_t>(row.kind)]; });
    table.add({"", "main cause", Unit::text}, [&symbols](const SiteWait& row) {
        return row.causes && !row.causes->empty() ? describe_cause(symbols, row.causes->front()) : "";
    });
    table.add({"caller", "", Unit::function}, [&symbols, caller](const SiteWait& row) {
        return caller(row).function ? Json(symbols.functions[caller(row).function].name) : Json();
    });
    table.add({"file", "", Unit::path}, [&symbols, caller](const SiteWait& row) {
        return or_null(source_path(symbols, caller(row).file));
    });
    table.add({"line", "", Unit::id},
              [caller](const SiteWait& row) { return unless_zero(caller(row).line); });
    table.add({"causes", "", Unit::nested}, [&symbols](const SiteWait& row) {
        return row.causes ? cause_records(symbols, *row.causes) : Json();
    });

    const bool is_empty = table
                              .choose_rows([&](const SiteWait& row) {
                                  return static_cast<double>(row.wait_ns) >= whole_ns / 1000;
                              })
                              .empty();
    table.widget =
        !is_empty && analysis.view.verbose && !analysis.view.explore ? Widget::table : Widget::hidden;
    table.in_json = analysis.waits->total_ns.has_value();
    table.usual_rows = 6;
    table.noun = "call site";
    return table;
}

Json waiting_record(const Waits& waits) {
    if (!waits.total_ns) return {};
    return {{"wait_ns", *waits.total_ns},     {"transfer_ns", waits.transfer_ns},
            {"file_ns", waits.file_ns},       {"undivided_ns", waits.undivided_ns},
            {"estimated", waits.is_estimate}, {"clock_error_ns", or_null(waits.clock_error_ns)}};
}

}  // namespace

Section wait_section(const Analysis& analysis) {
    Section section{.key = "waits", .title = "Waiting in MPI"};
    add_wait_findings(section, analysis);
    const std::optional<Efficiency> efficiency = find_efficiency(analysis);
    section.fields["efficiency"] = efficiency ? Json{{"parallel", efficiency->parallel()},
                                                     {"load_balance", efficiency->load_balance},
                                                     {"communication", efficiency->communication}}
                                              : Json();
    section.fields["waiting"] = waiting_record(*analysis.waits);
    if (!analysis.waits->total_ns) section.fields["waits"] = nullptr;

    const bool is_overview = analysis.view.explore || analysis.view.shows(Grouping::function) ||
                             analysis.view.shows(Grouping::rank);
    if (is_overview && efficiency && analysis.summary.ranks.size() > 1 && analysis.summary.wall->mpi > 0)
        section.blocks.emplace_back(efficiency_note(*efficiency));
    if (const auto note = waiting_note(analysis, !section.findings.empty()); note && is_overview)
        section.blocks.emplace_back(*note);
    section.blocks.emplace_back(wait_table(analysis));
    if (analysis.view.explore) section.blocks.emplace_back(wait_split_table(analysis));
    return section;
}

}  // namespace mpiprof
