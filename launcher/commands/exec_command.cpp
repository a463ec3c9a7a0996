#include "launcher/commands/command.hpp"
#include "launcher/job/job.hpp"
#include "launcher/job/job_options.hpp"
#include "launcher/job/loader_options.hpp"
#include "launcher/job/misplaced_launcher.hpp"

namespace mpiprof {
namespace {

void refuse_repetition(const Command& self, Arguments arguments) {
    const Arguments rest = arguments.subspan(count_leading_options(self.groups, arguments));
    if (rest.empty() || rest.front().substr(0, rest.front().find('=')) != "--repeat") return;
    throw usage_error(
        "exec cannot repeat: it is one rank, and only the launcher can start the job again",
        "put mpiprof --repeat=N in front of mpirun or srun, or loop over the line with a new -o DIR each time");
}

int become_rank(const Command& self, Arguments arguments) {
    refuse_repetition(self, arguments);
    refuse_launcher_as_program("", self.groups, arguments);
    const JobLine given = read_program_line(self.groups, arguments);
    if (!given.options.has("output")) {
        throw usage_error("exec needs the run directory that all its ranks share", "add -o DIR");
    }
    exec_rank(plan_job(given));
}

OptionGroup exec_options() {
    return {"Running",
            {{"output", "DIR", "the run directory, which every host must see; required", 'o'},
             {"debug-dir", "DIR", "a folder of debug files, for valgrind's own output", 0, true},
             {"quiet", "", "print only problems"}}};
}

}  // namespace

Command exec_command() {
    return {.summary = "profile one rank, inside a launcher of any kind",
            .usage = {"LAUNCHER ... mpiprof exec [OPTIONS] -o DIR [--] PROGRAM [ARGS]"},
            .description =
                "Runs one rank of a job under a profiler. Use it where mpiprof cannot stand in front of "
                "the line: under Flux, jsrun or aprun, or in an application file. It prints no "
                "summary: run `mpiprof report DIR` afterwards. Each job needs a new DIR.",
            .groups = {tool_options(), loader_options(), exec_options()},
            .examples = {{"Profile a Flux job, and read the result",
                          "flux run -n 64 mpiprof exec -o run1 ./a.out && mpiprof report run1"},
                         {"Profile only the workers",
                          "mpirun -np 1 ./master : -np 7 mpiprof exec --tool=pprof -o run2 ./worker"}},
            .ends_in_program = true,
            .failure_status = exit_status::cannot_start,
            .run = become_rank};
}

}  // namespace mpiprof
