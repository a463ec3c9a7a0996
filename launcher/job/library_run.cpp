// Runs a job without a profiler, to see which libraries it loads.
#include <algorithm>

#include "launcher/job/job.hpp"
#include "launcher/job/job_end.hpp"
#include "resolver/import/loads/libraries.hpp"
#include "wrappers/inject/runtime/freestanding/process_start.hpp"
#include "wrappers/loader/library_file.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

void note_what_will_run(Job& job) {
    const auto script = std::ranges::find_if(job.programs, [](const std::filesystem::path& program) {
        return inspect_program(program).kind == ProgramKind::other ||
               starts_other_programs(base_name(real_path(program)));
    });
    if (script == job.programs.end()) return;
    job.notes.push_back({.what = "--no-run lets " + script->filename().string() + " itself run",
                         .cause =
                             "scripts, interpreters and the tools in /usr/bin continue until they load MPI; "
                             "other programs are stopped before main"});
}

Problem nothing_stopped() {
    return {.what = "--no-run stopped nothing: the job ran to its end",
            .cause = "no process loaded MPI, and only scripts and system tools ran",
            .remedy = "name the compiled program itself, or give the script a small input"};
}

}  // namespace

int run_for_libraries(const JobLine& given, const ListLibraries& list) {
    Job job = plan_job(given);
    job.plan.tool = {.name = "none", .mpi_timing = false};
    job.plan.loader.stop_before_main = given.options.has("no-run");
    job.output_to_stderr = true;
    if (job.plan.loader.stop_before_main) note_what_will_run(job);
    const JobResult result = run_job(job);
    if (result.stopped) return result.status;
    if (result.ranks == 0) return result.status != 0 ? result.status : exit_status::unreadable_input;

    std::vector<Problem> warnings = recorded_warnings(result.run);
    if (result.status != 0) {
        warnings.push_back(
            {.what = "the job ended with status " + std::to_string(result.status) +
                     ", so it may not have loaded all its libraries",
             .remedy = "its records are kept: mpiprof libs " + shell_quote(result.run.string())});
    }
    const bool keep_run = job.output || !warnings.empty();
    const LoadedLibraries libraries = read_libraries(result.run);
    if (job.plan.loader.stop_before_main && !libraries.stopped && libraries.not_started.empty())
        warnings.push_back(nothing_stopped());
    const int status = list(libraries, warnings);
    std::error_code ignored;
    if (!keep_run) std::filesystem::remove_all(result.run, ignored);
    return status;
}

}  // namespace mpiprof
