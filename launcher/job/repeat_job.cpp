#include "launcher/job/repeat_job.hpp"

#include <unistd.h>

#include "wrappers/rundir/layout.hpp"

namespace mpiprof {
namespace {

Job repetition_of(Job job, const std::filesystem::path& run, std::uint32_t number) {
    job.plan.run_id = random_run_id();
    job.output = repetition_folder(run, number);
    job.repetitions = 1;
    job.quiet = true;  // the notes have been read
    return job;
}

}  // namespace

JobResult repeat_job(const Job& job) {
    const off_t input_start = lseek(STDIN_FILENO, 0, SEEK_CUR);
    JobResult result = run_job(job);
    for (std::uint32_t number = 2; number <= job.repetitions && result.status == 0 && result.ranks > 0;
         ++number) {
        if (!job.quiet)
            print_problem(
                {.what = "repetition " + std::to_string(number) + " of " + std::to_string(job.repetitions)});
        if (input_start >= 0) lseek(STDIN_FILENO, input_start, SEEK_SET);
        try {
            result.status = run_job(repetition_of(job, result.run, number)).status;
        } catch (const Error& error) {
            print_problem(error.problem());  // the repetitions so far still deserve their summary
            result.status = error.status().value_or(exit_status::cannot_start);
        }
    }
    return result;
}

}  // namespace mpiprof
