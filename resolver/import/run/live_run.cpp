#include "resolver/import/run/live_run.hpp"

#include "wrappers/rundir/measured_record.hpp"
#include "wrappers/rundir/rank_record.hpp"

namespace mpiprof {

std::optional<RankState> read_rank_state(const std::string& run, RankNumber rank) {
    try {
        const std::optional<Record> measured = read_measured(rank_folder(run, rank), nullptr);
        return measured ? parse_rank_state(*measured) : std::nullopt;
    } catch (const Error&) {
        return std::nullopt;
    }
}

std::optional<std::int64_t> refresh_states(const Run& run, const std::function<bool()>& gives_up) {
    const std::optional<std::int64_t> request_ns = request_states(run.folder);
    if (!request_ns) return std::nullopt;
    const auto has_answered = [&](RankNumber rank) {
        const std::optional<RankState> state = read_rank_state(run.folder, rank);
        if (state && state->request_ns >= request_ns) return true;
        const RankFolder folder = rank_folder(run.folder, rank);
        return read_rank_end(folder) || (!state && read_rank_start(folder).value_or(RankStart{}).skipped);
    };
    // All answer at about the same time, so only one record is read again and again.
    for (auto rank = run.ranks_with_folder.begin(); rank != run.ranks_with_folder.end();) {
        if (has_answered(*rank)) {
            ++rank;
        } else if (gives_up()) {
            break;
        }
    }
    return request_ns;
}

Measurements import_states(Run run, unsigned jobs) {
    const ImportPlan plan{.runs = {std::move(run)}, .reads_costs = false};
    return finish_import(plan, read_ranks(plan, {0, plan.rank_count()}, nullptr, jobs)).measured;
}

}  // namespace mpiprof
