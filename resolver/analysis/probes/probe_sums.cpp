#include "resolver/analysis/probes/probe_sums.hpp"

#include <algorithm>
#include <map>

#include "resolver/import/run/patch_kinds.hpp"

namespace mpiprof {
namespace {

void add_caller(ProbeSum& probe, const ProbedCalls& site, const Symbols& symbols) {
    const std::optional<Frame> frame =
        site.call_site ? std::optional{symbols.locations[site.call_site].frames.front()} : std::nullopt;
    const auto line_of = [](const std::optional<Frame>& one) {
        const Frame known = one.value_or(Frame{});
        return std::tuple{known.function, known.file, known.line};
    };
    auto caller = std::ranges::find(probe.callers, line_of(frame),
                                    [&](const CallsOfCaller& one) { return line_of(one.caller); });
    if (caller == probe.callers.end()) caller = probe.callers.insert(caller, {frame});
    caller->calls += site.calls;
    caller->wall_ns += site.wall_ns;
}

}  // namespace

std::vector<ProbeSum> sum_probes(const Analysis& analysis) {
    std::map<std::tuple<std::string, std::string, std::string, bool>, ProbeSum> sums;
    for (const RankCost& row : analysis.summary.ranks) {
        const Rank& rank = analysis.profile.ranks[row.rank];
        std::vector<ProbeSum*> of_rank;
        for (const ProbedFunction& function : tallies_of(rank, probe_tallies)) {
            const auto [entry, is_new] =
                sums.try_emplace({function.name, function.module, function.source_file, function.is_refused},
                                 ProbeSum{function});
            ProbeSum& sum = *of_rank.emplace_back(&entry->second);
            if (!is_new) sum.times += function.times;
            if (sum.remark.empty()) sum.remark = function.remark;
            sum.ranks.push_back({rank.number, function.times.calls, function.times.wall_ns});
        }
        for (const ProbedCalls& site : tallies_of(rank, probe_caller_tallies)) {
            if (site.probe < of_rank.size()) add_caller(*of_rank[site.probe], site, analysis.symbols);
        }
    }
    std::vector<ProbeSum> probes;
    for (auto& [key, sum] : sums) {
        std::ranges::stable_sort(sum.callers, std::greater{}, [](const CallsOfCaller& one) {
            return std::pair{one.wall_ns, one.calls};
        });
        probes.push_back(std::move(sum));
    }
    std::ranges::stable_sort(probes, std::greater{}, [](const ProbeSum& one) {
        return std::pair{one.times.wall_ns, one.times.calls};
    });
    return probes;
}

}  // namespace mpiprof
