#include "launcher/job/rank_outcomes.hpp"

#include <algorithm>
#include <iterator>

#include "launcher/hosts/problem_groups.hpp"
#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/run_record.hpp"

namespace mpiprof {

std::vector<RankOutcome> read_outcomes(const std::filesystem::path& run) {
    std::vector<RankOutcome> outcomes;
    for (const RankNumber rank : list_ranks(run)) {
        const std::filesystem::path folder = rank_folder(run, rank);
        if (const auto start = read_rank_start(folder))
            outcomes.push_back({folder, *start, read_rank_end(folder)});
    }
    return outcomes;
}

std::vector<Problem> rank_failures(std::span<const RankOutcome> ranks) {
    ProblemGroups failures;
    for (const RankOutcome& rank : ranks) {
        if (rank.end && rank.end->failure) failures.add(*rank.end->failure, rank.start.host, rank.start.rank);
    }
    return failures.told();
}

int failure_status(std::span<const RankOutcome> ranks) {
    for (const RankOutcome& rank : ranks) {
        const int code = rank.end && rank.end->failure ? rank.end->exit_code.value_or(0) : 0;
        if (code == exit_status::not_executable || code == exit_status::not_found) return code;
    }
    return exit_status::cannot_start;
}

std::vector<Problem> recorded_warnings(const std::filesystem::path& run) {
    ProblemGroups of_ranks;
    for (const RankOutcome& rank : read_outcomes(run)) {
        if (!rank.end) continue;
        for (const Problem& warning : rank.end->warnings)
            of_ranks.add(warning, rank.start.host, rank.start.rank);
    }
    std::vector<Problem> warnings = read_run_record(run).warnings;
    std::ranges::copy(of_ranks.told(), std::back_inserter(warnings));
    return warnings;
}

}  // namespace mpiprof
