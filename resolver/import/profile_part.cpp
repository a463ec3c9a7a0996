#include "resolver/import/profile_part.hpp"

#include <condition_variable>
#include <mutex>

#include "resolver/import/rank_warnings.hpp"
#include "resolver/parallel/parallel_for.hpp"

namespace mpiprof {
namespace {

/// Lets threads pass one at a time, in the order of their numbers.
class Turnstile {
public:
    /// Every number must pass, whatever happens, or those behind it wait for ever.
    void pass(std::size_t number, const std::function<void()>& work) {
        std::unique_lock lock{mutex_};
        turn_changed_.wait(lock, [&] { return turn_ == number; });
        ++turn_;
        turn_changed_.notify_all();
        work();
    }

private:
    std::mutex mutex_;
    std::condition_variable turn_changed_;
    std::size_t turn_ = 0;
};

RankFacts take_facts(Recording& recording) {
    Table<Metric, bool> used = recording.costs.used_metrics(recording.metrics.size());
    return {.rank = std::move(recording.rank),
            .metrics = {std::move(recording.metrics), std::move(used), std::move(recording.event_codes)},
            .volume = recording.costs.volume(),
            .shape = recording.shape,
            .job = std::move(recording.job),
            .warnings = std::move(recording.warnings),
            .failure = std::move(recording.failure)};
}

void check_volume(const Table<Rank, RankFacts>& ranks) {
    try {
        CostVolume volume;
        for (const RankFacts& facts : ranks) volume.add(facts.volume);
    } catch (const MalformedInput&) {
        throw Error{{.what = "the ranks' costs add up to more than 63 bits hold",
                     .remedy = "one of the files is probably damaged; report on them one by one"}};
    }
}

void describe_job(Profile& profile, const RankFacts& facts) {
    JobDescription& job = profile.job;
    if (job.command.empty()) job.command = facts.job.command;
    if (job.tool.empty()) job.tool = facts.job.tool;
    if (job.stack_source == StackSource::none) job.stack_source = facts.job.stack_source;
    if (!job.stack_size) job.stack_size = facts.job.stack_size;
    if (profile.shape == CostShape::flat) profile.shape = facts.shape;
}

/// Nearly always, all ranks have the same metrics in the same order, and nothing is to do.
void renumber_metrics(CostStore& store, RankId rank, const Table<Metric, MetricId>& ids) {
    bool any_moved = false;
    for (const MetricId own : ids.ids()) any_moved = any_moved || (ids[own] && ids[own] != own);
    if (!any_moved) return;
    RankCosts costs = store.get(rank);
    for (Stream& stream : costs) {
        for (StackCost& entry : stream.stacks) entry.metric = ids[entry.metric];
        for (ArcCost& arc : stream.arcs) arc.metric = ids[arc.metric];
    }
    store.put(rank, costs);
}

}  // namespace

RankId ProfilePart::add_rank(RankFacts facts, const IdTranslation& ids) {
    for (MpiTiming& timing : facts.rank.mpi_timings) {
        if (timing.call_site) timing.call_site = ids.locations[timing.call_site];
    }
    for (LocationId& frame : facts.rank.fate.stack) frame = ids.locations[frame];
    return ranks.add(std::move(facts));
}

void ProfilePart::add_costs(RankId rank, RankCosts foreign, const IdTranslation& ids) {
    for (Stream& stream : foreign) {
        for (StackCost& entry : stream.stacks) entry.stack = ids.stacks[entry.stack];
        for (ArcCost& arc : stream.arcs) {
            arc.call_site = ids.locations[arc.call_site];
            arc.callee = ids.locations[arc.callee];
        }
    }
    costs.put(rank, foreign);
}

ProfilePart merge_recordings(std::size_t count, unsigned jobs,
                             const std::function<Recording(std::size_t)>& read) {
    ProfilePart part;
    Turnstile turnstile;
    parallel_for(count, jobs, [&](std::size_t index) {
        Recording recording;
        RankFacts facts;
        try {
            recording = read(index);
            facts = take_facts(recording);
        } catch (...) {
            turnstile.pass(index, [] {});
            throw;
        }
        IdTranslation ids;
        RankId rank;
        turnstile.pass(index, [&] {
            ids = part.tables.absorb(std::move(recording.tables));
            rank = part.add_rank(std::move(facts), ids);
        });
        part.add_costs(rank, std::move(recording.costs).take(), ids);
    });
    return part;
}

Profile finish_profile(ProfilePart all_ranks, bool name_ranks_in_warnings) {
    check_volume(all_ranks.ranks);
    Profile profile{.costs = std::move(all_ranks.costs)};
    MergedMetrics metrics;
    RankWarnings warnings;
    for (RankFacts& facts : all_ranks.ranks) {
        for (const Problem& warning : facts.warnings) warnings.add(facts.rank, warning);
        describe_job(profile, facts);
        const RankId rank = profile.ranks.add(std::move(facts.rank));
        renumber_metrics(profile.costs, rank, metrics.add(facts.metrics));
    }
    profile.metrics = std::move(metrics).finish();
    std::move(all_ranks.tables).move_into(profile);
    profile.warnings = warnings.grouped(name_ranks_in_warnings);
    return profile;
}

}  // namespace mpiprof
