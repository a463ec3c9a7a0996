#include "launcher/commands/command.hpp"
#include "launcher/commands/run_summary.hpp"
#include "launcher/job/job.hpp"
#include "launcher/job/job_line.hpp"
#include "launcher/job/loader_options.hpp"

namespace mpiprof {
namespace {

void refuse_repetition(const Command& self, Arguments arguments) {
    const Arguments rest = split_leading_options(self.groups, arguments).rest;
    if (rest.empty() || rest.front().substr(0, rest.front().find('=')) != "--repeat") return;
    throw usage_error(
        "exec cannot repeat a job: it runs one rank, and only the launcher can start the job again",
        "put mpiprof --repeat=N in front of mpirun or srun, or run the job in a loop with a new -o DIR each time");
}

int become_rank(const Command& self, Arguments arguments) {
    refuse_repetition(self, arguments);
    refuse_launcher_as_program("", self.groups, arguments);
    const JobLine given = read_program_line(self.groups, arguments);
    if (!given.options.has("output")) {
        throw usage_error("exec needs the run directory that all its ranks share", "add -o DIR");
    }
    return exec_rank(plan_job(given), [](const std::string& run) { print_last_stacks({.inputs = {run}}); });
}

OptionGroup exec_options() {
    return {"Running",
            {{"output", "DIR", "write the run to this folder, which all hosts must share (required)", 'o'},
             {"debug-dir", "DIR", "let valgrind read debug files from this folder", 0, true},
             hang_timeout_option(),
             {"quiet", "", "print only warnings and errors"}}};
}

}  // namespace

Command exec_command() {
    return {
        .summary = "profile one rank; for launchers that mpiprof cannot start itself",
        .usage = {"LAUNCHER ... mpiprof exec [OPTIONS] -o DIR [--] PROGRAM [ARGS]"},
        .description =
            "Runs one rank of a job under a profiler. Use it where you cannot put mpiprof in front of the "
            "launcher: with Flux, jsrun or aprun, or in an application file. It prints no summary, so run "
            "`mpiprof report DIR` after the job. Each job needs a new DIR.",
        .groups = {tool_options(), loader_options(), exec_options()},
        .examples = {{"Profile a Flux job, and read the result",
                      "flux run -n 64 mpiprof exec -o run1 ./a.out && mpiprof report run1"},
                     {"Profile only the workers",
                      "mpirun -np 1 ./master : -np 7 mpiprof exec -o run2 ./worker"}},
        .ends_in_program = true,
        .failure_status = exit_status::cannot_start,
        .run = become_rank};
}

}  // namespace mpiprof
