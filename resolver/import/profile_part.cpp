#include "resolver/import/profile_part.hpp"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <set>

#include "resolver/parallel/parallel_for.hpp"
#include "wrappers/message/words.hpp"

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

/// The metrics of all ranks as one table.
class MergedMetrics {
public:
    /// What each of the rank's metrics has become; none for one without cost.
    Table<Metric, MetricId> add(const RankMetrics& rank);

    /// The first metric is the default, so events that never fired go last.
    Table<Metric> finish() &&;

private:
    MetricId add_event(const Metric& metric, const EventCode& event);

    Table<Metric> metrics_;
    Table<Metric> without_cost_;
    std::map<std::string, MetricId> by_code_;
    std::set<MetricId> nameless_;
};

Table<Metric, MetricId> MergedMetrics::add(const RankMetrics& rank) {
    Table<Metric, MetricId> ids(rank.all.size());
    for (const MetricId id : rank.all.ids()) {
        const Metric& metric = rank.all[id];
        const auto event = rank.event_codes.find(id);
        if (!rank.have_cost[id]) {
            intern_metric(without_cost_, metric);
        } else {
            ids[id] = event == rank.event_codes.end() ? intern_metric(metrics_, metric)
                                                      : add_event(metric, event->second);
        }
    }
    return ids;
}

/// A killed rank's events count with those of the ranks whose files have names for them.
MetricId MergedMetrics::add_event(const Metric& metric, const EventCode& event) {
    MetricId& known = by_code_[event.code];
    if (known && !event.is_named) return known;
    if (known && nameless_.erase(known) != 0) metrics_[known] = metric;
    const std::size_t count = metrics_.size();
    known = intern_metric(metrics_, metric);
    if (!event.is_named && metrics_.size() != count) nameless_.insert(known);
    return known;
}

Table<Metric> MergedMetrics::finish() && {
    for (const Metric& metric : without_cost_) intern_metric(metrics_, metric);
    return std::move(metrics_);
}

/// Says once what went wrong on many ranks.
class RankWarnings {
public:
    /// Problems with one `what` and one remedy form a group, which lists their first few causes.
    void add(const Rank& rank, const Problem& problem);

    /// In the order of their first appearance; with `name_them`, each starts with its ranks and hosts.
    std::vector<Problem> grouped(bool name_them) const;

private:
    struct Group {
        Problem problem;
        std::vector<std::string> causes;
        std::vector<RankNumber> ranks;
        std::vector<std::string> hosts;
    };

    std::vector<Group> groups_;
    std::map<std::pair<std::string, std::string>, std::size_t> group_index_;
};

void RankWarnings::add(const Rank& rank, const Problem& problem) {
    constexpr std::size_t causes_shown = 3;
    const auto [entry, is_new] = group_index_.try_emplace({problem.what, problem.remedy}, groups_.size());
    if (is_new) groups_.push_back({problem});
    Group& group = groups_[entry->second];
    group.ranks.push_back(rank.number);
    if (!rank.host.empty()) group.hosts.push_back(rank.host);
    if (problem.cause.empty() || std::ranges::find(group.causes, problem.cause) != group.causes.end()) return;
    if (group.causes.size() <= causes_shown) {
        group.causes.push_back(group.causes.size() < causes_shown ? problem.cause : "and more");
    }
}

std::vector<Problem> RankWarnings::grouped(bool name_them) const {
    std::vector<Problem> problems;
    for (const Group& group : groups_) {
        const std::string subject = name_them ? name_ranks(group.ranks, group.hosts) + ": " : "";
        problems.push_back({subject + group.problem.what, join(group.causes, "\n"), group.problem.remedy});
    }
    return problems;
}

RankFacts take_facts(Recording& recording) {
    Table<Metric, bool> used = recording.costs.used_metrics(recording.metrics.size());
    return {.rank = std::move(recording.rank),
            .metrics = {std::move(recording.metrics), std::move(used), std::move(recording.event_codes)},
            .volume = recording.costs.volume(),
            .shape = recording.shape,
            .job = std::move(recording.job),
            .warnings = std::move(recording.warnings),
            .failure = std::move(recording.failure),
            .fingerprint = recording.fingerprint};
}

void check_volume(const Table<Rank, RankFacts>& ranks) {
    try {
        CostVolume volume;
        for (const RankFacts& facts : ranks) volume.add(facts.volume);
    } catch (const MalformedInput&) {
        throw Error{{.what = "the ranks' costs add up to a number that does not fit in 63 bits",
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
void renumber_metrics(Profile& profile, RankId rank, const Table<Metric, MetricId>& ids) {
    bool any_moved = false;
    for (const MetricId own : ids.ids()) any_moved = any_moved || (ids[own] && ids[own] != own);
    if (!any_moved) return;
    for (SlicedCosts& sliced : profile.ranks[rank].sliced_costs) sliced.renumber(ids);
    RankCosts costs = profile.costs.get(rank);
    for (Stream& stream : costs) {
        for (StackCost& entry : stream.stacks) entry.metric = ids[entry.metric];
        for (ArcCost& arc : stream.arcs) arc.metric = ids[arc.metric];
    }
    profile.costs.put(rank, std::move(costs));
}

}  // namespace

RankId ProfilePart::add_rank(RankFacts facts, const IdTranslation& ids) {
    const auto translate = [&](LocationId& place) {
        if (place) place = ids.locations[place];
    };
    for (auto& [kind, tallies] : facts.rank.tallies) {
        std::ranges::for_each(tallies.places, translate);
        tallies.bytes.set_aside();
    }
    for (Snapshot& snapshot : facts.rank.snapshots) {
        std::ranges::for_each(snapshot.stack, translate);
        translate(snapshot.details.place);
    }
    for (SlicedCosts& sliced : facts.rank.sliced_costs) sliced.renumber(ids.stacks);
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
    costs.put(rank, std::move(foreign));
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
            part.libraries.add(std::move(recording.libraries));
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
        renumber_metrics(profile, rank, metrics.add(facts.metrics));
    }
    profile.metrics = std::move(metrics).finish();
    std::move(all_ranks.tables).move_into(profile);
    profile.warnings = warnings.grouped(name_ranks_in_warnings);
    return profile;
}

}  // namespace mpiprof
