#include "launcher/commands/command.hpp"
#include "launcher/hosts/gather.hpp"
#include "launcher/job/job.hpp"
#include "launcher/job/job_line.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

int gather_run(const Command& self, Arguments arguments) {
    const JobLine given = read_program_line(self.groups, arguments, "no run directory is named");
    const std::vector<std::string>& operands = given.line.sections.front().command;
    const std::string& run = operands.front();
    std::vector<std::string> words{operands.begin() + 1, operands.end()};
    if (words.empty()) words = recorded_launch_line(run);
    const Route route{.line = read_launcher_line("gather", {}, words).line,
                      .remote_prefix = remote_prefix(given.options),
                      .verbose = given.options.has("verbose")};
    print_problem({.what = "copied the files of " + count_of(gather_again(run, route), "rank"),
                   .remedy = "mpiprof report " + shell_quote(run)});
    return 0;
}

}  // namespace

Command gather_command() {
    return {
        .summary = "copy the files that a job left on its nodes into the run directory",
        .usage = {"mpiprof gather [OPTIONS] RUN [LAUNCHER [LAUNCHER OPTIONS]]"},
        .description =
            "A rank that cannot write to the run directory writes to the temporary folder of its host, and "
            "mpiprof copies these files after the job. Use this command if that failed, or if mpiprof was killed.\n\n"
            "It reaches the hosts with the launcher and options of the job, unless you give others. It removes "
            "the files on a host only after they were copied completely.",
        .groups = {{"Running",
                    {remote_prefix_option(), {"verbose", "", "print each command that mpiprof runs"}}}},
        .examples = {{"Try again, from the folder in which the job was started", "mpiprof gather run1"},
                     {"After the allocation has ended", "mpiprof gather run1 srun -w node[01-04]"}},
        .ends_in_program = true,
        .run = gather_run};
}

}  // namespace mpiprof
