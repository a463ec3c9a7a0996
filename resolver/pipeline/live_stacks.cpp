#include "resolver/pipeline/live_stacks.hpp"

#include <algorithm>
#include <thread>

#include "resolver/analysis/hangs/hangs.hpp"
#include "resolver/import/run/live_run.hpp"
#include "wrappers/rundir/rank_record.hpp"

namespace mpiprof {
namespace {

bool may_be_running(const Run& run) {
    return !run.record.exit_status && !std::ranges::all_of(run.ranks_with_folder, [&](RankNumber rank) {
        return read_rank_end(rank_folder(run.folder, rank)).has_value();
    });
}

/// Returns the request, or nothing where it could not be made.
std::optional<std::int64_t> ask_ranks(const Run& run, Progress& progress) {
    using namespace std::chrono_literals;
    const auto deadline = std::chrono::steady_clock::now() + time_for_answers(run.ranks.size());
    return refresh_states(run, [&] {
        progress.update("waiting for the ranks", 0, 0);
        std::this_thread::sleep_for(100ms);
        return std::chrono::steady_clock::now() > deadline;
    });
}

/// The profiles are not needed, and may be large.
std::shared_ptr<const NamedMeasurements> load_states(const Run& run, const LoadRequest& request,
                                                     Progress& progress) {
    auto modules = std::make_unique<ModuleStore>(request.search, progress);
    Measurements measured = import_states(run, request.jobs);
    Symbols symbols = symbolize(measured, *modules, request.jobs);
    rename_mpi_aliases(measured.profile, symbols);
    return std::make_shared<NamedMeasurements>(
        NamedMeasurements{std::move(modules), std::move(measured), std::move(symbols), request.jobs});
}

/// Among those that write to `asked`.
std::vector<RankNumber> silent_ranks(const Profile& profile, const Run& asked,
                                     std::optional<std::int64_t> request_ns) {
    std::vector<RankNumber> silent;
    for (const Rank& rank : profile.ranks) {
        if (rank.wall_ns || !asked.has_folder(rank.number)) continue;
        const std::optional<LocatedState> state = state_of(rank);
        if (state && state->request_ns < request_ns.value_or(INT64_MAX)) silent.push_back(rank.number);
    }
    return silent;
}

Problem old_stacks_warning(const std::vector<RankNumber>& ranks, bool were_asked) {
    return {.what = "the stacks of " + name_ranks(ranks) + " are not of the present, but of the last flush",
            .cause = were_asked
                         ? "there was no answer: the job or a host has died, or the file system is slow to "
                           "show changes"
                         : "only a user who may write to the run directory can ask for new ones",
            .remedy = "a running rank flushes every 30 s, so try again later"};
}

}  // namespace

Report build_stack_report(const ReportRequest& request, Progress& progress,
                          const std::function<std::string()>& with_other_hosts) {
    const Run run = open_run(request.load.inputs.front());
    const bool is_asked = may_be_running(run);
    const std::optional<std::int64_t> request_ns = is_asked ? ask_ranks(run, progress) : std::nullopt;

    // The cache of a job that is over may hold the only names.
    std::error_code no_cache;
    const bool has_answer =
        request_ns && std::ranges::any_of(first_rows(run.ranks_with_folder, 1), [&](RankNumber rank) {
            return read_rank_state(run.folder, rank).value_or(RankState{}).request_ns >= *request_ns;
        });
    const bool uses_cache =
        !has_answer && !with_other_hosts && std::filesystem::exists(cache_folder(run.folder), no_cache);
    const auto job = uses_cache ? load_measurements(request.load, progress)
                                : load_states(with_other_hosts ? open_run(with_other_hosts()) : run,
                                              request.load, progress);

    const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
    Report report = stack_report(job, request.view, now.count());
    if (const auto silent = silent_ranks(job->measured.profile, run, request_ns);
        is_asked && !silent.empty()) {
        report.sections.back().warnings.push_back(old_stacks_warning(silent, request_ns.has_value()));
        report.sections.back().fields["idle_ns"] = nullptr;
    }
    return report;
}

}  // namespace mpiprof
