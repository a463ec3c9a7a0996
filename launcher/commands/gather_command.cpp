#include "launcher/commands/command.hpp"
#include "launcher/hosts/gather.hpp"
#include "launcher/job/job_line.hpp"
#include "launcher/job/job_options.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

int gather_run(const Command& self, Arguments arguments) {
    const JobLine given = read_program_line(self.groups, arguments, "no run directory is named");
    const std::vector<std::string>& operands = given.line.sections.front().command;
    const std::string& run = operands.front();
    const RunRecord record = read_run_record(run);
    const Arguments words = operands.size() > 1 ? Arguments{operands}.subspan(1) : Arguments{record.command};
    if (operands.size() == 1 && (words.empty() || !is_launcher_name(words.front()))) {
        throw Error{
            {.what = "mpiprof started no launcher for " + run + ", so it has left nothing on other hosts",
             .remedy = "mpiprof report " + shell_quote(run)}};
    }
    const Route route{.line = read_launcher_line("gather", {}, words).line,
                      .remote_prefix = remote_prefix(given.options),
                      .verbose = given.options.has("verbose")};
    print_problem({.what = count_of(gather_again(run, route), "rank") + " came home",
                   .remedy = "mpiprof report " + shell_quote(run)});
    return 0;
}

}  // namespace

Command gather_command() {
    return {.summary = "bring home the files that a run left on its nodes",
            .usage = {"mpiprof gather [OPTIONS] RUN [LAUNCHER LINE]"},
            .description =
                "Ranks that cannot see the run directory write to their host's temporary folder, and "
                "mpiprof brings their files home after the job. Where that failed, or mpiprof was "
                "killed, this does it later. It reaches the hosts with the job's own line, unless "
                "another is given. A host's copy is removed only after it has arrived whole.",
            .groups = {{"Running",
                        {remote_prefix_option(), {"verbose", "", "print each line that mpiprof runs"}}}},
            .examples = {{"Try again, from the folder in which the job was started", "mpiprof gather run1"},
                         {"After the allocation has ended", "mpiprof gather run1 srun -w node[01-04]"}},
            .ends_in_program = true,
            .run = gather_run};
}

}  // namespace mpiprof
