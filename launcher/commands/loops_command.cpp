// mpiprof loops
#include "launcher/cli/terminal.hpp"
#include "launcher/commands/command.hpp"
#include "launcher/commands/symbol_options.hpp"
#include "launcher/commands/view_options.hpp"
#include "resolver/analysis/loops/loops.hpp"

namespace mpiprof {
namespace {

int run_loops(const Command& self, Arguments arguments) {
    const Options options{self.groups, arguments};
    if (options.operands().empty()) {
        throw usage_error("loops needs a profile",
                          "name a run directory, or a perf.data, callgrind or gperftools file");
    }
    const ReportFormat& format = chosen_format(options);
    const LoopRequest wanted{options.number("top").value_or(format.for_terminal ? 5 : 20),
                             options.value("cpu")};
    const View view = basic_view(options);

    TerminalProgress progress;
    Report report = loop_report(load_measurements(load_request(options, options.operands()), progress, view),
                                view, wanted);
    progress.finish();
    print_window(report.window);
    write_output(format.write(report, {output_style(options)}), options.value("output"));
    return 0;
}

}  // namespace

Command loops_command() {
    const OptionGroup own{
        "Loops",
        {text_or_json_option(),
         {"top", "N", "show N loops; 0 shows all loops of the most expensive functions"},
         {"cpu", "NAME",
          "estimate cycles for this CPU, by its name in LLVM (default: the CPU of this machine)"}}};
    return {
        .summary = "show the most expensive loops, and what limits their speed",
        .usage = {"mpiprof loops [OPTIONS] INPUT..."},
        .description =
            "Finds the innermost loops of the most expensive functions. It reads their machine code, so you need no source "
            "and no rebuild. For each loop it counts the operations of one iteration and suggests what could make it faster. "
            "If llvm-mca is installed, it also estimates the fewest cycles that an iteration can take.",
        .groups = {with_view_options(own), symbol_options()},
        .examples = {{"Show the five most expensive loops", "mpiprof loops RUN"},
                     {"On a login node that has another CPU than the compute nodes",
                      "mpiprof loops --cpu=icelake-server RUN"}},
        .run = run_loops};
}

}  // namespace mpiprof
