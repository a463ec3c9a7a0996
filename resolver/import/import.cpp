#include "resolver/import/import.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>

#include "resolver/import/profile_file.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

/// The ranks of each further input are numbered on from those before.
std::vector<RankOrigin> list_origins(const std::vector<Run>& runs, const std::vector<RankFiles>& files) {
    std::vector<RankOrigin> origins;
    const auto next_number = [&] { return origins.empty() ? 0 : origins.back().number + 1; };
    for (const Run& run : runs) {
        const RankNumber first = next_number();
        for (const RankNumber rank : run.ranks) origins.push_back({first + rank, &run, rank});
    }
    const RankNumber first = next_number();
    for (const RankFiles& rank : files) origins.push_back({.number = first + rank.number, .files = &rank});
    return origins;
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
             "run it for longer, sample more often with --frequency, or count exactly with --tool=callgrind"});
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

void describe_runs(Profile& profile, const std::vector<Run>& runs, bool has_other_files) {
    std::vector<Problem> warnings;
    for (const Run& run : runs) {
        warnings.insert(warnings.end(), run.record.warnings.begin(), run.record.warnings.end());
    }
    profile.job.command = runs.front().record.command;
    if (profile.job.tool.empty()) profile.job.tool = runs.front().record.tool;
    if (runs.size() == 1 && !has_other_files) {
        profile.job.run_directory = runs.front().folder;
    } else {
        warnings.push_back(
            {.what = "several runs are added up, and the ranks of each are numbered on from the last",
             .remedy = "to see one run, name only that"});
    }
    if (profile.ranks.empty()) {
        warnings.push_back({.what = "no rank has left a record in " + runs.front().folder,
                            .remedy = "if the job has started, look at the launcher's messages"});
    }
    profile.warnings.insert(profile.warnings.begin(), warnings.begin(), warnings.end());
}

}  // namespace

Importer::Importer(const Inputs& inputs) : inputs_{inputs} {
    for (const std::string& folder : inputs.runs) runs_.push_back(open_run(folder));
    origins_ = list_origins(runs_, inputs.ranks);
}

void Importer::require_files(std::size_t first, std::size_t count) const {
    for (const RankOrigin& origin : std::span{origins_}.subspan(first, count)) {
        if (origin.files == nullptr) continue;
        for (const std::string& path : origin.files->paths) {
            if (access(path.c_str(), F_OK) != 0)
                throw Error{{"cannot read " + path + ": " + system_message(errno)}};
        }
    }
}

ProfilePart Importer::read(std::size_t first, std::size_t count, const Unwinder* unwinder, unsigned jobs,
                           Progress& progress) const {
    std::atomic<std::size_t> done = 0;
    return merge_recordings(count, jobs, [&](std::size_t index) {
        const RankOrigin& origin = origins_.at(first + index);
        progress.update("reading the ranks' profiles", done, count);
        Recording recording = origin.run != nullptr
                                  ? read_run_rank(*origin.run, origin.number_in_run, unwinder)
                                  : read_rank_files(*origin.files, {.unwinder = unwinder});
        recording.rank.number = origin.number;
        warn_if_too_short(recording);
        ++done;
        return recording;
    });
}

Profile Importer::finish(ProfilePart all_ranks) const {
    const Table<Rank, RankFacts>& ranks = all_ranks.ranks;
    const auto has_failed = [](const RankFacts& facts) { return facts.failure.has_value(); };
    if (!ranks.empty() && std::all_of(ranks.begin(), ranks.end(), has_failed))
        throw Error{*ranks.begin()->failure};

    const bool is_lone_file = runs_.empty() && origins_.size() == 1;
    Profile profile = finish_profile(std::move(all_ranks), !is_lone_file);
    warn_of_lost_samples(profile);
    if (!runs_.empty()) describe_runs(profile, runs_, !inputs_.ranks.empty());
    profile.warnings.insert(profile.warnings.end(), inputs_.warnings.begin(), inputs_.warnings.end());
    return profile;
}

}  // namespace mpiprof
