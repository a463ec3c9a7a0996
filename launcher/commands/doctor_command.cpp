#include <unistd.h>

#include "launcher/cli/terminal.hpp"
#include "launcher/commands/command.hpp"
#include "launcher/doctor/doctor.hpp"
#include "launcher/job/job.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

int print_checkup(const Command& self, Arguments arguments) {
    const Options options{self.groups, split_leading_options(self.groups, arguments).own};
    const bool as_json = wants_json(options);
    const Checkup checkup = check_setup(self.groups, arguments, options);
    write_output(as_json ? checkup_json(checkup) : checkup_text(checkup, text_style(STDOUT_FILENO)));
    return checkup.count(Health::failed) == 0 ? 0 : exit_status::check_failed;
}

}  // namespace

Command doctor_command() {
    return {
        .summary = "check that profiling will work on this host, or on the hosts of a job",
        .usage = {"mpiprof doctor [OPTIONS] [LAUNCHER] [LAUNCHER OPTIONS] [PROGRAM]"},
        .description =
            "Runs a few short checks on every host where the launcher would start a rank, and prints how to fix "
            "each problem. It does not run your program, and changes no setting.\n\n"
            "The exit status is 3 if a check fails. Warnings do not change the status.",
        .groups = {{"Options",
                    {{"tool", "NAME",
                      "check only this tool (" + join(examined_tools(), ", ") +
                          "), and fail if it does not work",
                      0, false, examined_tools()},
                     {"output", "DIR",
                      "check that a run can be written here (default: the working directory)", 'o'},
                     remote_prefix_option(),
                     text_or_json_option(),
                     {"verbose", "", "print each command that mpiprof runs"}}}},
        .examples = {{"Check this host, with the mpirun on PATH", "mpiprof doctor"},
                     {"Check two hosts, and that the program's MPI works with the launcher",
                      "mpiprof doctor -H node1,node2 -np 2 ./a.out"},
                     {"Stop a batch script early if perf will not work",
                      "mpiprof doctor --tool=perf srun --mpi=pmix ./a.out || exit"}},
        .ends_in_program = true,
        .run = print_checkup};
}

}  // namespace mpiprof
