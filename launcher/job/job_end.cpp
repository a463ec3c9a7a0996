#include "launcher/job/job_end.hpp"

#include <algorithm>
#include <iterator>

#include "launcher/dialects/mpi_library.hpp"
#include "launcher/hosts/agents.hpp"
#include "launcher/hosts/gather.hpp"
#include "launcher/job/run_directory.hpp"
#include "resolver/analysis/libraries/library_warnings.hpp"
#include "resolver/analysis/libraries/loaded_files.hpp"
#include "resolver/export/perf_repack.hpp"
#include "wrappers/agent/node_storage.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/mpi_record.hpp"
#include "wrappers/rundir/process_record.hpp"
#include "wrappers/rundir/rank_record.hpp"
#include "wrappers/rundir/run_record.hpp"
#include "wrappers/rundir/spawn_record.hpp"
#include "wrappers/rundir/tool_table.hpp"

namespace mpiprof {
namespace {

namespace fs = std::filesystem;

struct RankOutcome {
    fs::path folder;
    RankStart start;
    std::optional<RankEnd> end;
};

std::vector<RankOutcome> read_outcomes(const fs::path& run) {
    std::vector<RankOutcome> outcomes;
    for (const RankNumber rank : list_ranks(run)) {
        const fs::path folder = rank_folder(run, rank);
        if (const auto start = read_rank_start(folder))
            outcomes.push_back({folder, *start, read_rank_end(folder)});
    }
    return outcomes;
}

/// Why mpiprof stopped ranks: each reason once, with its ranks and hosts.
std::vector<Problem> rank_failures(std::span<const RankOutcome> ranks) {
    ProblemGroups failures;
    for (const RankOutcome& rank : ranks) {
        if (rank.end && rank.end->failure) failures.add(*rank.end->failure, rank.start.host, rank.start.rank);
    }
    return failures.grouped();
}

/// For a job with such failures: a shell's status where the program could not be started, else 125.
int failure_status(std::span<const RankOutcome> ranks) {
    for (const RankOutcome& rank : ranks) {
        const int code = rank.end && rank.end->failure ? rank.end->exit_code.value_or(0) : 0;
        if (code == exit_status::not_executable || code == exit_status::not_found) return code;
    }
    return exit_status::cannot_start;
}

struct RankLibraries {
    std::optional<MpiLibrary> mpi;
    std::vector<std::string> paths;
};

RankLibraries loaded_libraries(const RankOutcome& rank) {
    RankLibraries loaded;
    for (const ProcessImage& image : read_process_images(rank.folder)) {
        for (const Load& load : image.loads) {
            if (!loaded.mpi) loaded.mpi = recognize_mpi_library(load.soname, load.path);
            loaded.paths.push_back(load.path);
        }
    }
    return loaded;
}

/// Detects N jobs of one rank each, where one job of N ranks was meant.
std::optional<Problem> explain_lone_ranks(std::span<const RankOutcome> ranks, const Dialect& dialect) {
    while (!ranks.empty() && read_parent(ranks.back().folder)) ranks = ranks.first(ranks.size() - 1);
    if (ranks.size() < 2) return std::nullopt;
    const auto profiled =
        std::ranges::find_if(ranks, [](const RankOutcome& rank) { return !rank.start.skipped; });
    const RankOutcome& rank = profiled != ranks.end() ? *profiled : ranks.front();

    // The size of MPI_COMM_WORLD is recorded only where MPI calls are timed. Elsewhere, judge by the library.
    const auto world_size = read_world_size(rank.folder);
    if (world_size > 1U) return std::nullopt;
    const auto [library, paths] = loaded_libraries(rank);
    if (!world_size && (!library || can_connect(*library, paths, rank.start.interfaces))) return std::nullopt;

    const std::string count = std::to_string(ranks.size());
    return Problem{.what = (world_size ? "this was " : "this was probably ") + count +
                           " jobs of one rank each, not one job of " + count + " ranks",
                   .cause = "the program's MPI" + (library ? ", " + library->title() + ',' : "") +
                            " cannot connect to this launcher, " + std::string{dialect.title},
                   .remedy = matching_launcher_remedy(library, dialect)};
}

/// For a run without a launcher: a warning where one of its processes was a launcher after all.
std::optional<Problem> explain_inner_launcher(const fs::path& rank_folder) {
    for (const ProcessImage& image : read_process_images(rank_folder)) {
        if (!is_launcher_name(image.program)) continue;
        return Problem{.what = "the program started a launcher, " + std::string{base_name(image.program)} +
                               ", so its whole job counts as one rank",
                       .cause = "ranks on this host are added together, and those on other hosts are missing",
                       .remedy = "put mpiprof directly in front of the launcher, inside the script"};
    }
    return std::nullopt;
}

void stop_with(JobResult& result, const std::vector<Problem>& reasons, int status) {
    if (reasons.empty()) return;
    std::ranges::for_each(reasons, print_problem);
    result.status = status;
    result.stopped = true;
}

void add_warning(RunRecord& record, const std::optional<Problem>& warning) {
    if (warning) record.warnings.push_back(*warning);
}

/// Returns false where the user interrupted it.
bool fetch_ranks(const Job& job, RunRecord& record, JobResult& result) {
    const Gathering gathering = gather_ranks(result.run, record, job.route());
    if (gathering.end.interrupt && result.status == 0) result.status = gathering.end.status();
    if (gathering.uninstalled) stop_with(result, {*gathering.uninstalled}, exit_status::cannot_start);

    // If a line for this host alone fails twice, the launcher has said why, and no other host has files.
    if (result.status == 0 || may_use_other_hosts(job.line, Environment::current()))
        add_warning(record, gathering.failure);
    return !gathering.end.interrupt;
}

void collect_results(const Job& job, RunRecord& record, JobResult& result) {
    await_rank_ends(result.run);
    const bool may_fetch_more = job.line.has_launcher() && fetch_ranks(job, record, result);
    const std::vector<RankOutcome> ranks = read_outcomes(result.run);
    result.ranks = ranks.size();
    stop_with(result, rank_failures(ranks), failure_status(ranks));
    if (result.stopped) return;

    if (!job.line.has_launcher()) {
        if (!ranks.empty()) add_warning(record, explain_inner_launcher(ranks.front().folder));
    } else if (!job.plan.loader.stop_before_main) {
        add_warning(record, explain_lone_ranks(ranks, *job.line.dialect));
    }
    if (may_fetch_more) add_warning(record, gather_objects(result.run, job.route()));
}

void close_run_record(const Job& job, RunRecord& record, const JobResult& result) {
    const bool no_summary_follows = result.ranks == 0 || result.stopped;
    if (no_summary_follows) std::ranges::for_each(record.warnings, print_problem);
    record.exit_status = result.status;
    write_run_record(result.run, record);
    if (result.ranks == 0 && record.warnings.empty())
        release_run_directory(result.run, job.output.has_value());
}

/// Returns what the ranks loaded.
LoadedLibraries print_run_warnings(const std::string& run) {
    try {
        std::ranges::for_each(recorded_warnings(run), print_problem);
        LoadedLibraries libraries = read_libraries(run);
        std::ranges::for_each(library_warnings(run, libraries), print_problem);
        return libraries;
    } catch (const Error& error) {
        print_problem(error.problem());  // the exit status stays the job's
        return {};
    }
}

/// Profiles and crashes hold addresses, which only the files that ran can name.
bool holds_addresses(const JobResult& result) {
    std::vector<Problem> damage;  // the report tells of it
    return result.status != 0 || std::ranges::any_of(list_ranks(result.run), [&](RankNumber rank) {
               const std::optional<RankStart> start = read_rank_start(rank_folder(result.run, rank), &damage);
               return start && tool_info(start->tool).output == ToolOutput::profile;
           });
}

}  // namespace

JobResult finish_job(const Job& job, const fs::path& run, RunRecord record, const ChildEnd& end) {
    if (job.line.has_launcher() && end.crashed()) print_problem(launcher_crash(job.line.launcher, end));
    JobResult result{.run = run, .status = end.status()};
    record.exit_status = result.status;
    try {
        collect_results(job, record, result);
        close_run_record(job, record, result);
    } catch (const Error& error) {
        print_problem(error.problem());
    }
    return result;
}

std::vector<Problem> recorded_warnings(const fs::path& run) {
    ProblemGroups of_ranks;
    for (const RankOutcome& rank : read_outcomes(run)) {
        if (!rank.end) continue;
        for (const Problem& warning : rank.end->warnings)
            of_ranks.add(warning, rank.start.host, rank.start.rank);
    }
    std::vector<Problem> warnings = read_run_record(run).warnings;
    std::ranges::copy(of_ranks.grouped(), std::back_inserter(warnings));
    return warnings;
}

void print_recorded_problems(const std::string& run) {
    print_run_warnings(run);
}

void prepare_later_report(const JobResult& result, const std::string& report_command) {
    const LoadedLibraries libraries = print_run_warnings(result.run);
    if (auto unsaved = holds_addresses(result) ? save_own_objects(libraries, result.run) : std::nullopt) {
        unsaved->remedy = "before you rebuild or remove such a file, run " + report_command;
        print_problem(*unsaved);
    }
}

void repack_profiles(const Job& job, const JobResult& result) {
    for (std::uint32_t number = 1; number <= job.repetitions; ++number)
        repack_run_profiles(repetition_folder(result.run, number));
}

}  // namespace mpiprof
