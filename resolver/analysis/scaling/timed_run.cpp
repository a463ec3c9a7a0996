// Reduces a run to the times that `mpiprof scaling` compares.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "resolver/analysis/crashes/failures.hpp"
#include "resolver/analysis/scaling/scaling.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/run_record.hpp"
#include "wrappers/rundir/tool_table.hpp"

namespace mpiprof {
namespace {

Error unusable_run(const std::string& name, std::string cause, std::string remedy) {
    return Error{{shell_quote(name) + " has no wall time that could be compared", std::move(cause),
                  std::move(remedy)}};
}

void refuse_unusable_run(const std::string& name, const Profile& profile) {
    if (profile.job.run_directory.empty()) {
        throw unusable_run(
            name, "it is not one run directory, and a profiler's own files do not record the wall time",
            "record each run with mpiprof -o DIR, and name each DIR");
    }
    if (tool_info(profile.job.tool).uses_valgrind) {
        throw unusable_run(name, profile.job.tool + " slows computing much more than communication",
                           "record it again without --tool");
    }
    const JobFailures ends = find_failures(profile);
    const auto is_cut_short = [](const Failure& failure) { return failure.ending != Ending::exit; };
    if (!ends.stopped.ranks.empty() || std::ranges::any_of(ends.failures, is_cut_short)) {
        throw unusable_run(name, "the job failed or was interrupted",
                           "leave it out; to see how it ended: mpiprof report " + shell_quote(name));
    }
    std::vector<RankNumber> endless;
    for (const Rank& rank : profile.ranks) {
        if (rank.wall_ns.value_or(0) <= 0) endless.push_back(rank.number);
    }
    if (!endless.empty() || profile.ranks.empty()) {
        throw unusable_run(name,
                           name_ranks(endless) + " recorded no end: the job is still running, or was killed",
                           "leave it out, or wait until it has ended");
    }
}

/// The command begins with the launcher's words.
void describe_program(const Measurements& measured, TimedRun& run) {
    const std::vector<std::string>& command = measured.profile.job.command;
    const Profile& profile = measured.profile;
    run.tool = profile.job.tool;
    run.cpu_model = profile.ranks.begin()->cpu_model;
    try {
        run.program = read_run_record(profile.job.run_directory).program;
    } catch (const Error&) {
        return;  // the report has warned of the damage
    }
    const auto is_program = [&](std::string_view word) { return base_name(word) == base_name(run.program); };
    if (const auto word = std::ranges::find_if(command, is_program); word != command.end())
        run.arguments.assign(word + 1, command.end());
    if (!measured.libraries) return;
    for (const LoadedObject& object : measured.libraries->objects) {
        if (object.is_program && is_program(object.name)) run.build_id = object.module.build_id;
    }
}

class RunTimer {
public:
    RunTimer(const Analysis& analysis, TimedRun& run) : analysis_{analysis}, run_{run} {
        for (const RankCost& rank : analysis.summary.ranks) {
            if (!rank.wall) continue;
            ++ranks_;
            const std::int64_t compute_ns = computing_of(rank);
            all_compute_ += compute_ns;
            if (slowest_ == nullptr || compute_ns > most_compute_) {
                slowest_ = &rank;
                most_compute_ = compute_ns;
            }
        }
    }

    void divide(const WallTime& sum) {
        TimeUses& uses = run_.uses.emplace();
        uses[TimeUse::work] = mean(all_compute_);
        uses[TimeUse::io] = mean(sum.io);
        uses[TimeUse::blocked] = mean(sum.blocked);
        uses[TimeUse::core_wait] = mean(sum.core_wait);
        uses[TimeUse::openmp_wait] = mean(sum.openmp_wait);
        uses[TimeUse::startup] = mean(sum.startup);
        uses[TimeUse::other] = static_cast<double>(run_.wall_ns) -
                               mean(sum.total() - sum.unmeasured - sum.compute + all_compute_);

        run_.knows_waits = analysis_.waits->total_ns || run_.ranks == 1;
        // Local calls, such as MPI_Pack, have no timed site.
        const double timed_ns = time_calls(uses);
        uses[run_.knows_waits ? TimeUse::transfer : TimeUse::mpi] += mean(sum.mpi) - timed_ns;

        double& waited_ns = uses[run_.knows_waits ? TimeUse::waiting : TimeUse::mpi];
        uses[TimeUse::imbalance] =
            std::min(static_cast<double>(most_compute_) - uses[TimeUse::work], waited_ns);
        waited_ns -= uses[TimeUse::imbalance];
        time_functions(uses);
    }

private:
    double mean(std::int64_t sum) const { return static_cast<double>(sum) / static_cast<double>(ranks_); }

    /// An older run counts all time outside MPI as computing. Only its share of the CPU time surely is.
    std::int64_t computing_of(const RankCost& rank) const {
        const std::int64_t outside_ns = rank.wall.value_or(WallTime{}).compute;
        const std::optional<std::int64_t> cpu_ns = analysis_.profile.ranks[rank.rank].cpu_ns;
        if (rank.is_watched || !cpu_ns || !rank.cost || rank.cost->total == 0) return outside_ns;
        const double share =
            static_cast<double>(rank.cost->compute()) / static_cast<double>(rank.cost->total);
        return std::min<std::int64_t>(outside_ns, std::llround(share * static_cast<double>(*cpu_ns)));
    }

    CodeTime& time_of(ScaledCode code, FunctionId function) {
        CodeTime& time = run_.code[std::move(code)];
        if (!function) return time;
        time.module = analysis_.profile.modules[analysis_.symbols.functions[function].module].path;
        time.mark = trust_mark(analysis_.symbols, function);
        return time;
    }

    /// Returns the time of them all.
    double time_calls(TimeUses& uses) {
        std::int64_t timed_ns = 0;
        for (const MpiCall& call : analysis_.summary.mpi_calls) {
            for (const MpiSite& site : call.sites) {
                if (call.is_startup || !site.amounts.wall_ns) continue;
                time_site(call.name, site, uses);
                timed_ns += site.amounts.wall_ns.value_or(0);
            }
        }
        return mean(timed_ns);
    }

    /// What MPI_Finalize needs once all have arrived is as fixed a cost as the start.
    void time_site(const std::string& call, const MpiSite& site, TimeUses& uses) {
        const Symbols& symbols = analysis_.symbols;
        const std::optional<std::int64_t> waited =
            run_.ranks == 1 ? 0 : analysis_.waits->wait_ns(call, site.caller);
        const double all_ns = mean(site.amounts.wall_ns.value_or(0));
        const double wait_ns = std::min(mean(waited.value_or(0)), all_ns);
        const TimeUse rest = is_mpi_io(call)          ? TimeUse::io
                             : !waited                ? TimeUse::mpi
                             : call == "MPI_Finalize" ? TimeUse::startup
                                                      : TimeUse::transfer;
        uses[TimeUse::waiting] += wait_ns;
        uses[rest] += all_ns - wait_ns;

        const Frame caller = site.caller.value_or(Frame{});
        const std::string function = caller.function ? symbols.functions[caller.function].name : "";
        CodeTime& time =
            time_of({call, function, source_path(symbols, caller.file), caller.line}, caller.function);
        time.mean_ns += rest == TimeUse::startup ? wait_ns : all_ns;
        if (waited) time.wait_ns = time.wait_ns.value_or(0) + wait_ns;
    }

    /// Samples are of all threads, and may be counted in other units. So they only share out the measured
    /// time.
    void share_out(const Table<Function, Cost>& costs, double ns, double CodeTime::*part) {
        const auto total = static_cast<double>(std::accumulate(costs.begin(), costs.end(), Cost{}));
        for (const FunctionId id : costs.ids()) {
            if (costs[id] != 0)
                time_of({.function = analysis_.symbols.functions[id].name}, id).*part +=
                    ns * static_cast<double>(costs[id]) / total;
        }
    }

    /// Work that only one rank does divides perfectly in the mean, and shows only on the slowest rank.
    void time_functions(const TimeUses& uses) {
        const Summary& summary = analysis_.summary;
        if (!summary.metric || summary.metrics[summary.metric].samples == 0) return;
        const auto [cost, samples] = summary.metrics[summary.metric];
        const double computing_samples = static_cast<double>(samples) *
                                         static_cast<double>(summary.cost.compute()) /
                                         static_cast<double>(cost);
        run_.sample_ns = uses[TimeUse::work] * static_cast<double>(ranks_) / std::max(computing_samples, 1.0);
        share_out(summary.computed, uses[TimeUse::work], &CodeTime::mean_ns);
        if (uses[TimeUse::imbalance] < least_share_of_finding * static_cast<double>(run_.wall_ns) ||
            !slowest_->cost)
            return;

        const View alone{
            .ranks = RankSelection::parse(std::to_string(analysis_.profile.ranks[slowest_->rank].number))};
        share_out(summarize(analysis_.profile, analysis_.symbols, alone).computed,
                  static_cast<double>(most_compute_), &CodeTime::excess_ns);
        share_out(summary.computed, -uses[TimeUse::work], &CodeTime::excess_ns);
    }

    const Analysis& analysis_;
    TimedRun& run_;
    std::size_t ranks_ = 0;  ///< whose time is divided
    const RankCost* slowest_ = nullptr;
    std::int64_t most_compute_ = 0;
    std::int64_t all_compute_ = 0;
};

void warn_of_gaps(const Analysis& analysis, TimedRun& run) {
    const std::string name = shell_quote(run.name);
    if (!run.uses) {
        run.warnings.push_back({.what = "the time of " + name + " is not divided, so its loss has no causes",
                                .remedy = "record it again without --tool and --no-mpi-timing"});
    } else if (!analysis.summary.is_watched) {
        run.warnings.push_back(
            {.what = name + " does not tell its time for files, for locks and without a core apart",
             .cause = "an older mpiprof has recorded it, so that time counts as other",
             .remedy = "record it again"});
    }
    if (const int status = analysis.profile.job.exit_status.value_or(0); status != 0) {
        run.warnings.push_back({.what = "the job of " + name + " ended with status " + std::to_string(status),
                                .remedy = "leave it out if it did not do all its work"});
    }
}

}  // namespace

TimedRun time_run(const std::string& name, const std::shared_ptr<const NamedMeasurements>& job) {
    const Profile& profile = job->measured.profile;
    refuse_unusable_run(name, profile);
    TimedRun run{.name = name};
    for (const Rank& rank : profile.ranks) {
        run.ranks += rank.spawned_by ? 0U : 1U;
        run.wall_ns = std::max(run.wall_ns, rank.wall_ns.value_or(0));
    }
    describe_program(job->measured, run);
    const Analysis analysis{job, {.fold = true}};
    if (analysis.summary.wall) RunTimer{analysis, run}.divide(*analysis.summary.wall);
    warn_of_gaps(analysis, run);
    return run;
}

}  // namespace mpiprof
