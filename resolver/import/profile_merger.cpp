#include "resolver/import/profile_merger.hpp"

#include <condition_variable>
#include <mutex>

#include "resolver/import/merged_metrics.hpp"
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

struct MergedRank {
    RankId id;
    Table<Metric, MetricId> metrics;
    IdTranslation ids;

    RankCosts translate(RankCosts costs) const {
        for (Stream& stream : costs) {
            for (StackCost& entry : stream.stacks) {
                entry.stack = ids.stacks[entry.stack];
                entry.metric = metrics[entry.metric];
            }
            for (ArcCost& arc : stream.arcs) {
                arc.call_site = ids.locations[arc.call_site];
                arc.callee = ids.locations[arc.callee];
                arc.metric = metrics[arc.metric];
            }
        }
        return costs;
    }
};

class Merger {
public:
    /// Takes all of the recording but its costs, which need no turn.
    MergedRank add(Recording& recording) {
        check_volume(recording);
        MergedRank merged{.metrics = metrics_.add(recording),
                          .ids = tables_.absorb(std::move(recording.tables))};
        for (MpiTiming& timing : recording.rank.mpi_timings) {
            if (timing.call_site) timing.call_site = merged.ids.locations[timing.call_site];
        }
        for (LocationId& frame : recording.rank.fate.stack) frame = merged.ids.locations[frame];
        for (const Problem& warning : recording.warnings) warnings_.add(recording.rank, warning);
        describe_job(recording);
        merged.id = profile_.ranks.add(std::move(recording.rank));
        return merged;
    }

    CostStore& costs() { return profile_.costs; }

    Profile finish(bool name_ranks_in_warnings) && {
        profile_.metrics = std::move(metrics_).finish();
        std::move(tables_).move_into(profile_);
        profile_.warnings = warnings_.grouped(name_ranks_in_warnings);
        return std::move(profile_);
    }

private:
    void check_volume(const Recording& recording) {
        try {
            volume_.add(recording.costs.volume());
        } catch (const MalformedInput&) {
            throw Error{{.what = "the ranks' costs add up to more than 63 bits hold",
                         .remedy = "one of the files is probably damaged; report on them one by one"}};
        }
    }

    void describe_job(const Recording& recording) {
        JobDescription& job = profile_.job;
        if (job.command.empty()) job.command = recording.job.command;
        if (job.tool.empty()) job.tool = recording.job.tool;
        if (job.stack_source == StackSource::none) job.stack_source = recording.job.stack_source;
        if (!job.stack_size) job.stack_size = recording.job.stack_size;
        if (profile_.shape == CostShape::flat) profile_.shape = recording.shape;
    }

    Profile profile_;
    Interner tables_;
    MergedMetrics metrics_;
    RankWarnings warnings_;
    CostVolume volume_;
};

}  // namespace

Profile merge_recordings(std::size_t count, unsigned jobs, bool name_ranks_in_warnings,
                         const std::function<Recording(std::size_t)>& read) {
    Merger merger;
    Turnstile turnstile;
    parallel_for(count, jobs, [&](std::size_t index) {
        Recording recording;
        try {
            recording = read(index);
        } catch (...) {
            turnstile.pass(index, [] {});
            throw;
        }
        MergedRank merged;
        turnstile.pass(index, [&] { merged = merger.add(recording); });
        merger.costs().put(merged.id, merged.translate(std::move(recording.costs).take()));
    });
    return std::move(merger).finish(name_ranks_in_warnings);
}

}  // namespace mpiprof
