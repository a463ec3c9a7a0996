// mpiprof-merge: `mpiprof report` as an MPI program, for jobs with more ranks than one machine reads in time.
#include <cstdlib>

#include "launcher/cli/command.hpp"
#include "launcher/cli/terminal.hpp"
#include "launcher/commands/report_command.hpp"
#include "launcher/merge/merge_processes.hpp"
#include "resolver/pipeline/rank_reading.hpp"
#include "wrappers/rundir/rank_identity.hpp"

namespace mpiprof {
namespace {

Command merge_command() {
    Command command = report_command();
    command.usage = {"mpirun -np N mpiprof-merge [OPTIONS] INPUT..."};
    command.description =
        "Makes the same report as mpiprof report, but divides the ranks' files among N processes. Every node must see "
        "the inputs under the same path. A run directory keeps the result, so that further reports on it are "
        "quick on any one machine.";
    command.examples = {{"Summarize a large job", "mpirun -np 64 mpiprof-merge RUN"},
                        {"Write its HTML page", "srun mpiprof-merge --format=html -o report.html RUN"}};
    return command;
}

int make_report(MergeProcesses& processes, const Command& command, Arguments arguments) {
    RankReading reading{processes, print_problem};
    const int status = exit_status_of(command, [&] { return run_report(command, arguments, reading); });
    if (!reading.dismiss()) MergeProcesses::abort(status);
    return status;
}

int help_root(MergeProcesses& processes, const Command& command) {
    const int status = exit_status_of(command, [&] {
        help_with_reading(processes);
        return 0;
    });
    if (status != 0) MergeProcesses::abort(status);
    return 0;
}

int merge(Arguments arguments) {
    const Command command = merge_command();
    if (!arguments.empty() && arguments.front() == "--version")
        return std::puts("mpiprof-merge " MPIPROF_VERSION) < 0 ? 1 : 0;
    const RankIdentity launched = identify_own_rank();  // before MPI sets variables itself
    if (asks_for_help(command, arguments)) {
        if (launched.rank == 0) print_help(command, stdout);
        return 0;
    }
    setenv("NO_COLOR", "1", 1);  // Open MPI gives its processes a terminal, wherever their output goes
    MergeProcesses processes;
    if (processes.size() == 1 && launched.size > RankNumber{1}) {
        if (launched.rank != 0) return 0;
        print_problem(
            {.what = "one process reads all ranks, since MPI did not connect it with the others",
             .cause = "the launcher is not that of the MPI library that mpiprof-merge was built with",
             .remedy = "use that library's mpirun, or give srun the right --mpi=pmix or --mpi=pmi2"});
    }
    return processes.self() == 0 ? make_report(processes, command, arguments) : help_root(processes, command);
}

}  // namespace
}  // namespace mpiprof

int main(int argc, char** argv) {
    return mpiprof::merge(std::vector<std::string>{argv + 1, argv + argc});
}
