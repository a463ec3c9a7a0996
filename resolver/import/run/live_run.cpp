#include "resolver/import/run/live_run.hpp"

namespace mpiprof {

std::optional<std::int64_t> refresh_states(const Run& run, const std::function<bool()>& gives_up) {
    const std::optional<std::int64_t> request_ns = request_states(run.folder);
    if (!request_ns) return std::nullopt;
    // All answer at about the same time, so only one record is read again and again.
    for (auto rank = run.ranks_with_folder.begin(); rank != run.ranks_with_folder.end();) {
        if (has_answered(run.folder, *rank, *request_ns)) {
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
