// The time and the bytes of MPI calls, by function and by the place that calls it.
#include <algorithm>
#include <cmath>

#include "resolver/analysis/code_columns.hpp"
#include "resolver/analysis/mpi/message_section.hpp"
#include "resolver/analysis/sections.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

/// A function of MPI, one of its sites, or the part of a site that one caller of its wrapper has.
struct CallRow {
    std::string name;
    std::optional<Frame> caller;
    FunctionId through;
    bool is_startup = false;
    MpiAmounts amounts;
    std::optional<std::int64_t> wait_ns;
    std::optional<MpiTraffic> traffic;
    const SiteSum* sum = nullptr;             ///< of a timed site
    std::vector<CallRow> parts;               ///< a function's sites, or a site's callers
    double share = 1;                         ///< a caller's of its site
    std::optional<std::uint64_t> site_calls;  ///< of which a caller has an unknown part
    std::optional<std::int64_t> site_bytes;
};

/// Sent or received, whichever is more.
std::optional<std::int64_t> shown_bytes(const CallRow& row) {
    if (!row.traffic || row.traffic->messages() == 0) return std::nullopt;
    return std::max(row.traffic->bytes_sent, row.traffic->bytes_received);
}

using CallRows = std::vector<CallRow>;

/// All that the tables' cells refer to.
struct CallData {
    MessageSums sums;
    SiteCallers callers;
};

CallRow part_for_caller(const CallRow& site, const SiteCaller& caller) {
    const auto scaled = [&](std::optional<std::int64_t> ns) -> std::optional<std::int64_t> {
        return ns ? std::optional{std::llround(static_cast<double>(*ns) * caller.share)} : std::nullopt;
    };
    return {
        .name = site.name,
        .caller = caller.caller,
        .through = caller.through,
        .amounts = {.cost = scaled(site.amounts.cost).value_or(0), .wall_ns = scaled(site.amounts.wall_ns)},
        .wait_ns = scaled(site.wait_ns),
        .share = caller.share,
        .site_calls = site.amounts.calls,
        .site_bytes = shown_bytes(site)};
}

CallRow site_row(const CallData& data, const SiteSums& sums, const CallSite& site,
                 const MpiAmounts& amounts) {
    CallRow row{.name = site.call, .caller = site.caller, .amounts = amounts};
    if (const auto found = sums.find(site); found != sums.end()) row.sum = &found->second;
    if (row.sum != nullptr && data.sums.is_measured) row.traffic = row.sum->traffic;
    return row;
}

CallRow call_row(const Analysis& analysis, const CallData& data, const MpiCall& call) {
    CallRow row{.name = call.name,
                .is_startup = call.is_startup,
                .amounts = call.amounts,
                .wait_ns = analysis.waits->wait_ns(call.name)};
    for (const MpiSite& site : call.sites) {
        CallRow& part =
            row.parts.emplace_back(site_row(data, data.sums.sites, {call.name, site.caller}, site.amounts));
        part.wait_ns = analysis.waits->wait_ns(call.name, site.caller);
        if (part.traffic) row.traffic = row.traffic.value_or(MpiTraffic{}) += *part.traffic;
        const auto callers = data.callers.find({call.name, site.caller});
        if (callers == data.callers.end()) continue;
        for (const SiteCaller& caller : callers->second) part.parts.push_back(part_for_caller(part, caller));
    }
    return row;
}

CallRows thread_rows(const CallData& data) {
    CallRows rows;
    for (const auto& [site, sum] : data.sums.thread_sites) {
        rows.push_back(
            site_row(data, data.sums.thread_sites, site,
                     {.calls = static_cast<std::uint64_t>(sum.calls), .wall_ns = sum.wall_ns.sum}));
    }
    std::ranges::stable_sort(rows, std::greater{}, [](const CallRow& row) { return row.amounts.wall_ns; });
    return rows;
}

/// The most expensive first, without those that cost next to nothing.
CallRows expensive_rows(const Summary& summary, CallRows rows) {
    constexpr double least_share = 0.0005;
    // A call that is not timed is measured by its samples.
    const auto share = [&](const CallRow& row) {
        const bool timed = summary.wall && row.amounts.wall_ns;
        const Cost whole = timed ? summary.wall->total() : summary.cost.total;
        const Cost own = timed ? row.amounts.wall_ns.value_or(0) : row.amounts.cost;
        return whole > 0 ? static_cast<double>(own) / static_cast<double>(whole) : 0;
    };
    std::erase_if(rows, [&](const CallRow& row) { return share(row) < least_share; });
    std::ranges::stable_sort(rows, std::greater{}, share);
    return rows;
}

/// Without start-up, and without the sites that only other threads have.
CallRows site_rows(const CallRows& calls, const MessageSums& sums) {
    CallRows rows;
    for (const CallRow& call : calls) {
        for (const CallRow& site : call.parts) {
            const bool is_of_threads =
                site.sum == nullptr && sums.thread_sites.contains({site.name, site.caller});
            if (!call.is_startup && !is_of_threads) rows.push_back(site);
        }
    }
    return rows;
}

/// Each site in a wrapper gives way to its callers. What they do not explain, as under cut stacks, stays.
CallRows rows_by_caller(const CallRows& sites) {
    CallRows rows;
    for (const CallRow& site : sites) {
        double rest = 1;
        for (const CallRow& part : site.parts) rest -= part.share;
        rows.insert(rows.end(), site.parts.begin(), site.parts.end());
        rows.push_back(site.parts.empty() ? site
                                          : part_for_caller(site, {site.caller.value_or(Frame{}), {}, rest}));
    }
    return rows;
}

std::int64_t count_measured_ranks(const Summary& summary) {
    return std::ranges::count_if(summary.ranks, [](const RankCost& rank) { return rank.cost || rank.wall; });
}

void add_time_columns(TableOf<CallRow>& table, const Analysis& analysis, std::int64_t ranks) {
    const std::optional<WallTime>& wall = analysis.summary.wall;
    const auto whole = static_cast<double>(wall.value_or(WallTime{}).total());
    table.add({"wall_ns", wall ? "wall" : "", Unit::share, "The share of all ranks' wall time", whole},
              [](const CallRow& row) { return row.amounts.wall_ns; });
    table.add({.label = "per rank",
               .unit = Unit::nanoseconds,
               .meaning = "The mean wall time of a rank",
               .dispensable = 4},
              [ranks](const CallRow& row) {
                  return row.amounts.wall_ns && ranks > 0 ? Json(*row.amounts.wall_ns / ranks) : Json();
              });
}

void add_amount_columns(TableOf<CallRow>& table, const Analysis& analysis, std::int64_t ranks) {
    add_time_columns(table, analysis, ranks);
    const std::optional<WallTime>& wall = analysis.summary.wall;
    table.add(
        {"wait_ns", wall ? "waiting" : "", Unit::share, "The part of that which is waiting for a late rank",
         static_cast<double>(wall.value_or(WallTime{}).total())},
        &CallRow::wait_ns);
    // Beside the wall time, the samples say little.
    Column cost = analysis.share_column("total", !analysis.has_costs()     ? ""
                                                 : analysis.metric.sampled ? "samples"
                                                                           : "cost");
    if (wall) cost.dispensable = 5;
    table.add(cost, [](const CallRow& row) { return row.amounts.cost; });
    table.add({.key = "calls", .label = "calls", .unit = Unit::count, .dispensable = 1},
              [](const CallRow& row) -> Cell {
                  if (!row.site_calls) return row.amounts.calls;
                  return {nullptr, "up to " + format_count(static_cast<std::int64_t>(*row.site_calls))};
              });
}

void add_traffic_columns(TableOf<CallRow>& table) {
    const auto of_traffic = [](auto get) {
        return
            [get](const CallRow& row) { return row.traffic ? Json(std::invoke(get, *row.traffic)) : Json(); };
    };
    table.add({"bytes_sent", "", Unit::bytes}, of_traffic(&MpiTraffic::bytes_sent));
    table.add({"bytes_received", "", Unit::bytes}, of_traffic(&MpiTraffic::bytes_received));
    table.add({"sizes", "", Unit::nested}, of_traffic(size_records));
    table.add({.label = "bytes",
               .unit = Unit::bytes,
               .meaning = "Sent or received, whichever is more",
               .dispensable = 2},
              [](const CallRow& row) -> Cell {
                  if (!row.site_bytes) return shown_bytes(row);
                  return {nullptr, "up to " + format_size(static_cast<std::uint64_t>(*row.site_bytes))};
              });
}

void add_rank_columns(TableOf<CallRow>& table) {
    const auto spread_of = [](CallerSpread SiteSum::*member, bool needs_traffic) {
        return [=](const CallRow& row) {
            if (row.sum == nullptr || (needs_traffic && !row.traffic)) return Json();
            const auto& [min, max, sum, max_rank] = row.sum->*member;
            return Json{{"min", min}, {"mean", sum / row.sum->ranks}, {"max", max}, {"max_rank", max_rank}};
        };
    };
    table.add({"ranks", "", Unit::count},
              [](const CallRow& row) { return row.sum != nullptr ? Json(row.sum->ranks) : Json(); });
    table.add({"wall_spread", "", Unit::nested}, spread_of(&SiteSum::wall_ns, false));
    table.add({"bytes_spread", "", Unit::nested}, spread_of(&SiteSum::bytes, true));
}

void add_caller_record(TableOf<CallRow>& table, const Analysis& analysis) {
    table.add({"caller", "", Unit::nested},
              [&](const CallRow& row) { return row.caller ? code_record(analysis, *row.caller) : Json(); });
}

std::string name_of_wrapper(const Analysis& analysis, const CallRow& row) {
    return row.through ? analysis.symbols.functions[row.through].name : "";
}

Json caller_records(const Analysis& analysis, const CallRow& site) {
    TableOf<CallRow> callers{"", site.parts};
    add_caller_record(callers, analysis);
    callers.add({"through"}, [&](const CallRow& row) { return name_of_wrapper(analysis, row); });
    callers.add({"share", "", Unit::ratio}, &CallRow::share);
    add_time_columns(callers, analysis, 0);
    return callers.records();
}

Json site_records(const Analysis& analysis, const CallRow& call) {
    TableOf<CallRow> sites{"", call.parts};
    add_caller_record(sites, analysis);
    add_amount_columns(sites, analysis, 0);
    add_traffic_columns(sites);
    add_rank_columns(sites);
    sites.add({"callers", "", Unit::nested},
              [&](const CallRow& site) { return caller_records(analysis, site); });
    return sites.records();
}

DataTable call_table(const Analysis& analysis, const CallRows& calls,
                     const std::shared_ptr<const CallData>& data) {
    TableOf<CallRow> table{"mpi_calls", calls};
    table.widget = Widget::hidden;
    table.add({"name"}, &CallRow::name);
    add_amount_columns(table, analysis, 0);
    add_traffic_columns(table);
    table.add({"startup"}, &CallRow::is_startup);
    table.add({"sites", "", Unit::nested},
              [&analysis, data](const CallRow& call) { return site_records(analysis, call); });
    return table;
}

bool shows_calls(const Analysis& analysis) {
    return analysis.view.explore || (analysis.view.shows(Grouping::function) && analysis.has_costs());
}

TableOf<CallRow> site_table(const Analysis& analysis, const std::string& key, const CallRows& rows) {
    TableOf<CallRow> table{key, rows};
    add_amount_columns(table, analysis, count_measured_ranks(analysis.summary));
    add_traffic_columns(table);
    table.add({"name", "MPI call"}, &CallRow::name);
    add_site_columns(table, analysis, table.of_row(&CallRow::caller));
    table.in_json = false;
    table.usual_rows = 6;
    table.widget = shows_calls(analysis) ? Widget::table : Widget::hidden;
    return table;
}

DataTable caller_table(const Analysis& analysis, const CallRows& sites) {
    TableOf<CallRow> table =
        site_table(analysis, "mpi_callers", expensive_rows(analysis.summary, rows_by_caller(sites)));
    table.add({.key = "through",
               .label = "through",
               .unit = Unit::function,
               .meaning = "A wrapper of MPI. The samples divide its time among its callers",
               .faint = true},
              [&](const CallRow& row) { return name_of_wrapper(analysis, row); });
    return table;
}

DataTable thread_table(const Analysis& analysis, const std::shared_ptr<const CallData>& data) {
    TableOf<CallRow> table{"mpi_thread_calls", thread_rows(*data)};
    table.add({"wall_ns", "time", Unit::nanoseconds, "Summed over threads and ranks"},
              [data](const CallRow& row) { return row.amounts.wall_ns; });
    table.add({"calls", "calls", Unit::count}, [](const CallRow& row) { return row.amounts.calls; });
    add_traffic_columns(table);
    add_rank_columns(table);
    table.add({"name", "MPI call"}, &CallRow::name);
    add_site_columns(table, analysis, table.of_row(&CallRow::caller));
    table.caption = "MPI calls of other threads, which do not count against the main thread's wall time";
    table.usual_rows = 3;
    const std::int64_t least_ns = analysis.summary.wall.value_or(WallTime{}).total() / 100;
    table.choose_rows(
        [&](const CallRow& row) { return analysis.view.explore || row.amounts.wall_ns >= least_ns; });
    table.widget = shows_calls(analysis) && !table.rows_for_people().empty() ? Widget::table : Widget::hidden;
    return table;
}

}  // namespace

Section mpi_section(const Analysis& analysis) {
    const auto data =
        std::make_shared<const CallData>(CallData{sum_messages(analysis), find_site_callers(analysis)});
    CallRows calls;
    for (const MpiCall& call : analysis.summary.mpi_calls) calls.push_back(call_row(analysis, *data, call));
    const CallRows sites = expensive_rows(analysis.summary, site_rows(calls, data->sums));
    DataTable by_site = site_table(analysis, "mpi_sites", sites);
    const bool has_wrappers =
        std::ranges::any_of(sites, [](const CallRow& site) { return !site.parts.empty(); });
    if (has_wrappers) by_site.widget = Widget::hidden;

    Section section{
        .key = "mpi-calls", .title = "MPI calls", .blocks = {call_table(analysis, calls, data), by_site}};
    if (has_wrappers) section.blocks.emplace_back(caller_table(analysis, sites));
    section.blocks.emplace_back(thread_table(analysis, data));
    add_messages(section, analysis, {data, &data->sums}, data->callers);
    return section;
}

}  // namespace mpiprof
