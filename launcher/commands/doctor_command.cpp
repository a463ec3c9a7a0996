#include <unistd.h>

#include "launcher/cli/terminal.hpp"
#include "launcher/commands/command.hpp"
#include "launcher/doctor/doctor.hpp"
#include "launcher/job/job_options.hpp"

namespace mpiprof {
namespace {

int print_checkup(const Command& self, Arguments arguments) {
    const Options options{self.groups, arguments.first(count_leading_options(self.groups, arguments))};
    const bool as_json = options.choice("format", {"text", "json"}) == "json";
    const Checkup checkup = examine(self.groups, arguments, options);
    write_output(as_json ? checkup_json(checkup) : checkup_text(checkup, text_style(STDOUT_FILENO)));
    return checkup.count(Health::failed) == 0 ? 0 : exit_status::check_failed;
}

}  // namespace

Command doctor_command() {
    return {
        .summary = "check that this host, or those of a launcher's line, can be profiled",
        .usage = {"mpiprof doctor [OPTIONS] [LAUNCHER] [LAUNCHER OPTIONS] [PROGRAM]"},
        .description =
            "Starts a short examination wherever the line would start a rank, and prints each "
            "finding with its fix. The program is inspected, not run. No setting is changed. "
            "The status is 3 if a check fails; warnings do not count.",
        .groups = {{"Options",
                    {{"tool", "NAME", "try only perf, pprof or callgrind, and fail without it", 0, false,
                      examined_tools()},
                     {"output", "DIR", "where the run directory will be; default the working directory", 'o'},
                     remote_prefix_option(),
                     {"format", "FORMAT", "text (the default) or json", 0, false, {"text", "json"}},
                     {"verbose", "", "print each line that mpiprof runs"}}}},
        .examples = {{"This host, with the mpirun on PATH", "mpiprof doctor"},
                     {"Two hosts, and whether the program fits the launcher",
                      "mpiprof doctor -H node1,node2 -np 2 ./a.out"},
                     {"At the top of a batch script",
                      "mpiprof doctor --tool=perf srun --mpi=pmix ./a.out || exit"}},
        .ends_in_program = true,
        .run = print_checkup};
}

}  // namespace mpiprof
