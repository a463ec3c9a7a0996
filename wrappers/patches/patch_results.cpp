// Reads what the processes have counted. They can overwrite the block, so no number in it is trusted.
#include <algorithm>
#include <map>

#include "wrappers/patches/patch_service.hpp"

namespace mpiprof {
namespace {

std::int64_t amount_in(const std::atomic<std::uint64_t>& count) {
    return static_cast<std::int64_t>(count % (std::uint64_t{1} << 52));
}

/// Empty where the patch is in place.
std::string why_unpatched(const PatchBlock& block, std::size_t number) {
    if (number >= block.patches.size()) return "a rank has room for only 32,767 patches";
    switch (block.patches[number].outcome.load()) {
        case PatchOutcome::applied: return "";
        case PatchOutcome::other_code: return "its code in memory differs from that in the file";
        case PatchOutcome::no_room: return "there is no free memory near its code";
        case PatchOutcome::forbidden: return "this system forbids changing code in memory";
        case PatchOutcome::may_be_running:
            return "its library did not announce its load, so it may have been running already";
        default: return "the process ended before it was patched";
    }
}

ProbeTimes times_in(const ProbeTally& tally) {
    ProbeTimes times{amount_in(tally.calls), amount_in(tally.wall_ns), amount_in(tally.min_ns),
                     amount_in(tally.max_ns)};
    for (const auto& calls : tally.timed) times.timed.push_back(amount_in(calls));
    while (!times.timed.empty() && times.timed.back() == 0) times.timed.pop_back();
    return times;
}

using TalliesByPatch = std::map<std::size_t, std::vector<const ProbeTally*>>;

TalliesByPatch tallies_by_patch(const PatchBlock& block) {
    TalliesByPatch tallies;
    const std::size_t taken = std::min<std::size_t>(block.tallies_taken, block.tallies.size());
    for (const ProbeTally& tally : std::span{block.tallies}.first(taken))
        tallies[tally.patch].push_back(&tally);
    return tallies;
}

void add_counts(ProbeLine& line, const PatchSlot& slot, std::span<const ProbeTally* const> tallies) {
    line.function.times.calls += amount_in(slot.untallied_calls);
    const std::string too_costly =
        "timing it would have cost over 5% of the run, so later calls were only counted";
    if (std::string& remark = line.function.remark; slot.has_stopped_timing && !remark.ends_with(too_costly))
        remark += (remark.empty() ? "" : "; ") + too_costly;
    for (const ProbeTally* const tally : tallies) {
        const ProbeTimes times = times_in(*tally);
        line.function.times += times;
        const std::uint64_t address = tally->return_address % (std::uint64_t{1} << 56);
        auto caller = std::ranges::find_if(line.callers, [&](const ProbeCaller& known) {
            return known.pid == tally->pid && known.return_address == address;
        });
        if (caller == line.callers.end()) caller = line.callers.insert(caller, {tally->pid, address});
        caller->calls += times.calls;
        caller->wall_ns += times.wall_ns;
    }
}

}  // namespace

std::vector<ProbeLine> probe_results(std::span<const ServedPlan> served, const PatchBlock& block) {
    TalliesByPatch tallies = tallies_by_patch(block);
    std::vector<ProbeLine> lines;
    for (const auto& [plan, first_number] : served) {
        std::map<std::tuple<std::string, std::string, bool>, ProbeLine> functions;
        std::size_t number = first_number;
        for (const PlannedProbe& probe : plan.probes) {
            const std::string failure = probe.patch ? why_unpatched(block, number) : probe.remark;
            ProbeLine& line = functions[{probe.name, probe.source_file, !failure.empty()}];
            if (line.function.name.empty()) {
                line.function = {probe.name,          plan.path,
                                 probe.source_file,   failure.empty() ? probe.remark : failure,
                                 !failure.empty(),    probe.is_code_match,
                                 probe.inlined_copies};
            }
            if (failure.empty() && probe.patch) add_counts(line, block.patches[number], tallies[number]);
            ++number;
        }
        for (auto& [key, line] : functions) {
            if (!line.function.name.empty()) lines.push_back(std::move(line));
        }
    }
    return lines;
}

std::vector<TimedLoop> loop_results(std::span<const ServedPlan> served, const PatchBlock& block) {
    const std::size_t taken = std::min<std::size_t>(block.samples_taken, block.samples.size());
    std::vector<TimedLoop> loops;
    for (const auto& [plan, first_number] : served) {
        std::size_t next = first_number + plan.probes.size();
        for (const PlannedLoop& planned : plan.loops) {
            const std::size_t number = next++;
            TimedLoop& loop = loops.emplace_back(
                TimedLoop{planned.key, planned.patch ? why_unpatched(block, number) : planned.refusal});
            if (!planned.patch || !loop.refusal.empty()) continue;
            loop.reasons.assign(planned.reasons.begin(), planned.reasons.end());
            loop.instances = amount_in(block.patches[number].instances);
            loop.iterations = amount_in(block.patches[number].iterations);
            loop.disturbed = amount_in(block.patches[number].disturbed);
            for (const LoopSlot& slot : std::span{block.samples}.first(taken)) {
                if (slot.patch == number) loop.samples.push_back(slot.sample);
            }
        }
    }
    return loops;
}

}  // namespace mpiprof
