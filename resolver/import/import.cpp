#include "resolver/import/import.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>

#include "resolver/import/profile_file.hpp"
#include "resolver/parallel/parallel_for.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/rundir/layout.hpp"

namespace mpiprof {
namespace {

/// Where a rank of the profile comes from: a run, or files.
struct RankOrigin {
    RankNumber number = 0;
    const Run* run = nullptr;
    RankNumber number_in_run = 0;
    const RankFiles* files = nullptr;
};

/// The ranks of each further input are numbered on from those before.
std::vector<RankOrigin> list_origins(const ImportPlan& plan, RankSlice slice) {
    std::vector<RankOrigin> origins;
    const auto next_number = [&] { return origins.empty() ? 0 : origins.back().number + 1; };
    for (const Run& run : plan.runs) {
        const RankNumber first = next_number();
        for (const RankNumber rank : run.ranks) origins.push_back({first + rank, &run, rank});
    }
    const RankNumber first = next_number();
    for (const RankFiles& rank : plan.files)
        origins.push_back({.number = first + rank.number, .files = &rank});
    const auto chosen = std::span{origins}.subspan(slice.first, slice.count);
    return {chosen.begin(), chosen.end()};
}

Recording read_rank_files(const RankFiles& files, const ProfileSource& source) {
    Recording recording;
    ReadOutcome outcome;
    for (const std::string& path : files.paths) read_profile_file(path, path, source, recording, outcome);
    for (const Problem& problem : outcome.unreadable) {
        recording.warnings.push_back({"a profile cannot be read", problem.what, problem.remedy});
    }
    if (outcome.whole + outcome.damaged == 0) {
        recording.rank.data = RankData::missing;
        recording.failure = outcome.unreadable.front();
    } else if (outcome.whole != files.paths.size()) {
        recording.rank.data = RankData::partial;
    }
    return recording;
}

void warn_if_too_short(Recording& recording) {
    const auto is_sampled = [](const Metric& metric) { return metric.sampled; };
    if (recording.rank.data != RankData::complete || recording.costs.count() != 0 ||
        recording.rank.lost_samples != 0 || recording.rank.wall_ns == 0 ||  // it stayed paused
        std::none_of(recording.metrics.begin(), recording.metrics.end(), is_sampled)) {
        return;
    }
    recording.warnings.push_back(
        {.what = "the run was too short for a sample",
         .cause = "samples are taken by CPU time, so a program that only waits gets none either",
         .remedy =
             "run it for longer, sample more often with --tool=perf --frequency=10000, or count exactly with --tool=callgrind"});
}

void warn_of_lost_samples(Profile& profile) {
    std::vector<RankNumber> ranks;
    std::vector<std::string> hosts;
    std::uint64_t lost = 0;
    for (const Rank& rank : profile.ranks) {
        if (rank.lost_samples == 0) continue;
        lost += rank.lost_samples;
        ranks.push_back(rank.number);
        if (!rank.host.empty()) hosts.push_back(rank.host);
    }
    if (ranks.empty()) return;
    profile.warnings.push_back(
        {.what =
             name_ranks(ranks, hosts) + ": perf lost " + count_of(lost, "sample") + ", so costs are too low",
         .cause = "its buffer filled faster than it could be written",
         .remedy = "lower --frequency or --stack-size, or allow a larger buffer with ulimit -l"});
}

void describe_runs(Profile& profile, const ImportPlan& plan) {
    const std::vector<Run>& runs = plan.runs;
    std::vector<Problem> warnings;
    for (const Run& run : runs) {
        warnings.insert(warnings.end(), run.record.warnings.begin(), run.record.warnings.end());
    }
    profile.job.command = runs.front().record.command;
    if (profile.job.tool.empty()) profile.job.tool = runs.front().record.tool;
    if (!plan.is_one_run()) {
        warnings.push_back(
            {.what =
                 "several runs are added up, and the rank numbers of each run continue from those of the run before",
             .remedy = "to see one run, name only that"});
    }
    if (profile.ranks.empty()) {
        warnings.push_back({.what = "no rank has left a record in " + runs.front().folder,
                            .remedy = "if the job has started, look at the launcher's messages"});
    }
    profile.warnings.insert(profile.warnings.begin(), warnings.begin(), warnings.end());
}

}  // namespace

std::size_t ImportPlan::rank_count() const {
    std::size_t count = files.size();
    for (const Run& run : runs) count += run.ranks.size();
    return count;
}

ImportPlan plan_import(Inputs inputs) {
    ImportPlan plan{.files = std::move(inputs.ranks), .warnings = std::move(inputs.warnings)};
    for (const std::string& folder : inputs.runs) plan.runs.push_back(open_run(folder));
    return plan;
}

void require_visible(const ImportPlan& plan, RankSlice slice) {
    const auto require = [](const std::string& path) {
        if (access(path.c_str(), F_OK) != 0)
            throw Error{{"cannot read " + path + ": " + system_message(errno)}};
    };
    for (const RankOrigin& origin : list_origins(plan, slice)) {
        if (origin.files != nullptr) {
            std::ranges::for_each(origin.files->paths, require);
        } else if (origin.run->has_folder(origin.number_in_run)) {
            require(rank_folder(origin.run->folder, origin.number_in_run));
        }
    }
}

ProfilePart read_ranks(const ImportPlan& plan, RankSlice slice, const Unwinder* unwinder, unsigned jobs,
                       Progress& progress) {
    const std::vector<RankOrigin> origins = list_origins(plan, slice);
    std::atomic<std::size_t> done = 0;
    return merge_recordings(origins.size(), jobs, [&](std::size_t index) {
        const RankOrigin& origin = origins[index];
        progress.update("reading the ranks' profiles", done, origins.size());
        Recording recording = origin.run != nullptr ? read_run_rank(*origin.run, origin.number_in_run,
                                                                    unwinder, plan.reads_costs)
                                                    : read_rank_files(*origin.files, {.unwinder = unwinder});
        recording.rank.number = origin.number;
        warn_if_too_short(recording);
        ++done;
        return recording;
    });
}

std::vector<RunFingerprint> fingerprint_ranks(const ImportPlan& plan, RankSlice slice, unsigned jobs) {
    const Run& run = plan.runs.front();
    std::vector<RunFingerprint> of_ranks(slice.count);
    parallel_for(slice.count, jobs, [&](std::size_t index) {
        of_ranks[index] = fingerprint_folder(rank_folder(run.folder, run.ranks[slice.first + index]));
    });
    return of_ranks;
}

Imported finish_import(const ImportPlan& plan, ProfilePart all_ranks) {
    const Table<Rank, RankFacts>& ranks = all_ranks.ranks;
    const auto has_failed = [](const RankFacts& facts) { return facts.failure.has_value(); };
    if (!ranks.empty() && std::all_of(ranks.begin(), ranks.end(), has_failed))
        throw Error{*ranks.begin()->failure};

    Imported imported;
    if (plan.is_one_run()) {
        std::vector<RunFingerprint> of_ranks;
        for (const RankFacts& facts : ranks) of_ranks.push_back(facts.fingerprint);
        imported.fingerprint = fingerprint_run(plan.runs.front(), of_ranks);
        LibraryMerger libraries;
        libraries.add(libraries_of_run(plan.runs.front().expected_damage));
        libraries.add(std::move(all_ranks.libraries).take());
        imported.measured.libraries = std::move(libraries).take();
    }
    const bool is_lone_file = plan.runs.empty() && plan.files.size() == 1;
    Profile& profile = imported.measured.profile = finish_profile(std::move(all_ranks), !is_lone_file);
    warn_of_lost_samples(profile);
    if (!plan.runs.empty()) describe_runs(profile, plan);
    profile.warnings.insert(profile.warnings.end(), plan.warnings.begin(), plan.warnings.end());
    if (plan.is_one_run()) attach_run(imported.measured, plan.runs.front());
    return imported;
}

void attach_run(Measurements& measured, const Run& run) {
    JobDescription& job = measured.profile.job;
    job.run_directory = run.folder;
    job.exit_status = run.record.exit_status;
    job.has_hung = run.record.has_hung;
    job.repetitions = run.record.repetitions;
    job.binding_option = run.record.binding_option;
    for (Module& module : measured.profile.modules) attach_saved_copy(module, run.saved_copies);
    if (!measured.libraries) return;
    for (LoadedObject& object : measured.libraries->objects)
        attach_saved_copy(object.module, run.saved_copies);
}

}  // namespace mpiprof
