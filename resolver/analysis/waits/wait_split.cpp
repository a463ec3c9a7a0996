#include "resolver/analysis/waits/wait_split.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "resolver/analysis/waits/wait_findings.hpp"
#include "resolver/report/wording.hpp"

namespace mpiprof {
namespace {

struct SplitSite {
    CallSite site;
    std::int64_t wall_ns = 0;
    std::int64_t wait_ns = 0;
    const SiteWait* longest = nullptr;  ///< of its kinds of waiting
};

/// The sites that could be divided, by falling time.
std::vector<SplitSite> split_sites(const Analysis& analysis, std::int64_t least_ns) {
    std::map<CallSite, const SiteWait*> longest;
    for (const SiteWait& wait : analysis.waits->sites) longest.try_emplace(wait.site, &wait);
    std::vector<SplitSite> rows;
    for (const MpiCall& call : analysis.summary.mpi_calls) {
        for (const MpiSite& timed : call.sites) {
            const std::int64_t wall_ns = timed.amounts.wall_ns.value_or(0);
            const std::optional<std::int64_t> wait_ns = analysis.waits->wait_ns(call.name, timed.caller);
            if (call.is_startup || !wait_ns || wall_ns <= least_ns) continue;
            const CallSite site{call.name, timed.caller};
            rows.push_back({site, wall_ns, std::min(*wait_ns, wall_ns), longest[site]});
        }
    }
    std::ranges::stable_sort(rows, std::greater{}, &SplitSite::wall_ns);
    return rows;
}

}  // namespace

DataTable wait_split_table(const Analysis& analysis) {
    static constexpr std::array kinds{"the last to arrive", "the sender", "the receiver"};  // as in WaitKind
    const Symbols& symbols = analysis.symbols;
    const std::int64_t whole_ns = analysis.summary.wall.value_or(WallTime{}).total();
    const auto whole = static_cast<double>(whole_ns);

    TableOf<SplitSite> table{"", split_sites(analysis, whole_ns / 1000)};
    table.add({"", "MPI call"}, [](const SplitSite& row) { return row.site.call; });
    table.add({"", "waiting", Unit::share, "For a late rank, as a share of all ranks' wall time", whole},
              &SplitSite::wait_ns);
    table.add({"", "transfer", Unit::share, "The rest of the time in the call", whole},
              [](const SplitSite& row) { return row.wall_ns - row.wait_ns; });
    table.add({"", "called from", Unit::function}, [&symbols](const SplitSite& row) {
        const Frame caller = row.site.caller.value_or(Frame{});
        return caller.function && !caller.file ? marked_name(symbols, caller.function) : "";
    });
    table.add({"", "source", Unit::text}, [&symbols](const SplitSite& row) {
        const Frame caller = row.site.caller.value_or(Frame{});
        return short_source(symbols, caller.file, caller.line);
    });
    table.add({"", "waits for"}, [](const SplitSite& row) {
        return row.longest != nullptr ? kinds.at(static_cast<std::size_t>(row.longest->kind)) : "";
    });
    table.add({"", "main cause", Unit::text}, [&symbols](const SplitSite& row) {
        const bool has_cause = row.longest != nullptr && row.longest->causes && !row.longest->causes->empty();
        return has_cause ? describe_cause(symbols, row.longest->causes->front()) : "";
    });
    table.in_json = false;
    table.widget = table.size > 0 ? Widget::split_bars : Widget::hidden;
    table.usual_rows = 6;
    table.noun = "call site";
    return table;
}

}  // namespace mpiprof
