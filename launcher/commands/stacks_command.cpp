// mpiprof stacks
#include <algorithm>

#include "launcher/cli/terminal.hpp"
#include "launcher/commands/command.hpp"
#include "launcher/commands/symbol_options.hpp"
#include "launcher/commands/view_options.hpp"
#include "resolver/pipeline/live_stacks.hpp"

namespace mpiprof {
namespace {

int run_stacks(const Command& self, Arguments arguments) {
    const Options options{self.groups, arguments};
    if (options.operands().size() != 1) {
        throw usage_error("stacks needs one run directory",
                          "name the folder that the job writes to: that of -o, or mpiprof.PROGRAM.DATE-TIME");
    }
    const ReportFormat& format = chosen_format(options);
    ReportRequest request{load_request(options, options.operands()), basic_view(options)};
    request.view.verbose = options.has("verbose");
    const OutputOptions how{output_style(options), options.number("top"), request.view.verbose};

    TerminalProgress progress;
    Report report = build_stack_report(request, progress);
    const std::string output = format.write(report, how);
    progress.finish();
    write_output(output, options.value("output"));
    if (!format.for_terminal || options.has("output"))
        std::ranges::for_each(report.warnings(), print_problem);
    return 0;
}

}  // namespace

Command stacks_command() {
    const OptionGroup showing{"Showing",
                              {text_or_json_option(),
                               {"ranks", "LIST", "show only the stacks of these ranks, such as 0,4-7"},
                               {"top", "N", "show N different stacks; 0 shows all"},
                               {"verbose", "", "show every frame and every operation"},
                               {"output", "FILE", "write to FILE instead of standard output", 'o'},
                               {"jobs", "N", "use N threads (default: one for each CPU)"}}};
    return {
        .summary = "show where every rank stands, and who waits for whom",
        .usage = {"mpiprof stacks [OPTIONS] RUN"},
        .description =
            "Shows the stack of every rank of a running job, or where the ranks stood when the job was interrupted or killed. "
            "Ranks with equal stacks are shown together. For each MPI call it shows the peer, the tag, the communicator, "
            "and how long the call has lasted. It says whether the waits prove a deadlock, and otherwise names the ranks "
            "that the others wait for. Run it on any host that sees the run directory. No rank is stopped or disturbed.",
        .groups = {showing, symbol_options()},
        .examples = {{"See why a job makes no progress", "mpiprof stacks RUN"},
                     {"Let a script ask for the ranks in a deadlock",
                      "mpiprof stacks --format=json RUN | jq .deadlock"}},
        .run = run_stacks};
}

}  // namespace mpiprof
