#include "resolver/analysis/counts/read_counts.hpp"

#include <algorithm>

#include "resolver/analysis/counts/merge_counts.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/rank_record.hpp"
#include "wrappers/rundir/run_record.hpp"

namespace mpiprof {
namespace {

CountRecord times_as_counts(const std::filesystem::path& folder) {
    const std::optional<RankEnd> end = read_rank_end(folder);
    if (!end) return {};
    const auto [wall_ns, cpu_ns] = end->unpaused.value_or(UnpausedTime{end->wall_ns, end->cpu_ns});
    return {.events = {{"task-clock", "ns"}},
            .scopes = {{.counts = {{wall_time_event, static_cast<std::uint64_t>(wall_ns)},
                                   {"task-clock", static_cast<std::uint64_t>(cpu_ns)}}}}};
}

class CountReader {
public:
    CountReader(const Profile& profile, const RankSelection& selection, std::vector<Problem>& warnings)
        : job_{profile.job}, warnings_{warnings} {
        for (const Rank& rank : profile.ranks) {
            if (selection.contains(rank.number) && rank.data != RankData::skipped)
                ranks_.push_back({rank.number, rank.host, rank.data == RankData::complete});
        }
    }

    Counts read(std::uint32_t asked) {
        std::vector<RepetitionCounts> repetitions{read_ranks(job_.run_directory)};
        note_lost_records(repetitions.front());
        for (std::uint32_t number = 2; number <= asked; ++number) {
            const std::filesystem::path run = repetition_folder(job_.run_directory, number);
            if (!is_run_directory(run)) {
                note_short_series(number - 1, asked);
                break;
            }
            RepetitionCounts counts = read_ranks(run);
            const std::string flaw = flaw_of(run, counts, repetitions.front());
            if (flaw.empty()) {
                repetitions.push_back(std::move(counts));
            } else {
                warnings_.push_back({.what = "repetition " + std::to_string(number) + " is left out: " + flaw,
                                     .remedy = "see why: mpiprof report " + shell_quote(run.string())});
            }
        }
        return merge_counts(ranks_, repetitions);
    }

private:
    RepetitionCounts read_ranks(const std::filesystem::path& run) const {
        RepetitionCounts counts;
        for (const CountedRank& rank : ranks_) {
            const std::filesystem::path folder = rank_folder(run, rank.number);
            counts.push_back(job_.tool == "stat"
                                 ? read_count_record(folder / "counts.txt").value_or(CountRecord{})
                                 : times_as_counts(folder));
        }
        return counts;
    }

    /// Why a repetition cannot be compared with the first; else empty.
    std::string flaw_of(const std::filesystem::path& run, const RepetitionCounts& counts,
                        const RepetitionCounts& first) const {
        const std::optional<int> status = read_run_record(run).exit_status;
        if (status != 0)
            return status ? "it ended with status " + std::to_string(*status) : "it has not ended";
        for (std::size_t i = 0; i < ranks_.size(); ++i) {
            if (counts[i].events.empty() != first[i].events.empty())
                return "it and the first differ in whether rank " + std::to_string(ranks_[i].number) +
                       " left data";
        }
        return "";
    }

    void note_lost_records(const RepetitionCounts& counts) {
        std::vector<RankNumber> lacking;
        for (std::size_t i = 0; i < ranks_.size(); ++i) {
            if (ranks_[i].is_complete && counts[i].events.empty()) lacking.push_back(ranks_[i].number);
        }
        if (lacking.empty()) return;
        warnings_.push_back(
            {.what = "the counts of " + name_ranks(lacking) + " are gone from the run directory, or damaged",
             .remedy = "copy it again, with counts.txt in each rank's folder"});
    }

    void note_short_series(std::uint32_t made, std::uint32_t asked) {
        warnings_.push_back(
            {.what = "only " + std::to_string(made) + " of " + count_of(asked, "repetition") + " ran",
             .cause = "a failure or an interrupt ends the series, or it is still running",
             .remedy = "for a whole series, run it again into a new folder"});
    }

    const JobDescription& job_;
    std::vector<Problem>& warnings_;
    std::vector<CountedRank> ranks_;
};

}  // namespace

void add_counts(ToolResults& results, const Profile& profile, const RankSelection& ranks) {
    if (profile.job.run_directory.empty()) return;
    const std::uint32_t repetitions = read_run_record(profile.job.run_directory).repetitions;
    if (profile.job.tool == "stat" || repetitions > 1)
        results.counts = CountReader{profile, ranks, results.warnings}.read(repetitions);
}

}  // namespace mpiprof
