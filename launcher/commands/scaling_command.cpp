// mpiprof scaling
#include <algorithm>

#include "launcher/cli/terminal.hpp"
#include "launcher/commands/command.hpp"
#include "launcher/commands/symbol_options.hpp"
#include "launcher/commands/view_options.hpp"
#include "resolver/analysis/scaling/scaling.hpp"

namespace mpiprof {
namespace {

Option scaling_format_option() {
    return {.name = "format",
            .value = "FORMAT",
            .help = "write text (default), json, csv, or html, which has plots",
            .choices = {"text", "json", "csv", "html"}};
}

int run_scaling(const Command& self, Arguments arguments) {
    const Options options{self.groups, arguments};
    if (options.operands().size() < 2) {
        throw usage_error(
            "scaling compares two or more runs with different numbers of ranks",
            "for n in 1 2 4; do mpiprof -o run$n -np $n ./a.out; done; mpiprof scaling run1 run2 run4");
    }
    const ReportFormat& format = chosen_format(options, scaling_format_option());
    const OutputOptions how{
        .style = output_style(options), .top = options.number("top"), .table = chosen_table(options, format)};

    TerminalProgress progress;
    std::vector<TimedRun> runs;
    for (const std::string& input : options.operands())
        runs.push_back(time_run(input, load_measurements(load_request(options, {input}), progress)));
    progress.finish();
    Report report = scaling_report(compare_scaling(std::move(runs), options.has("weak")));
    write_output(format.write(report, how), options.value("output"));
    if (!format.for_terminal || options.has("output"))
        std::ranges::for_each(report.warnings(), print_problem);
    return 0;
}

}  // namespace

Command scaling_command() {
    const OptionGroup comparing{
        "Comparing",
        {{"weak", "",
          "the problem grows with the number of ranks, so a perfect run takes as long as the first"},
         scaling_format_option(),
         {"top", "N", "show N functions and N call sites; 0 shows all"},
         {"table", "NAME", "with --format=csv, write this table: runs (default), functions or call_sites"},
         {"output", "FILE", "write to FILE instead of standard output", 'o'},
         {"jobs", "N", "use N threads (default: one for each CPU)"}}};
    return {
        .summary = "show the speed-up over several runs, and what stops scaling",
        .usage = {"mpiprof scaling [OPTIONS] RUN RUN..."},
        .description =
            "Compares runs of one program with different numbers of ranks against the run that has the fewest. "
            "It shows wall time, speed-up and efficiency, and divides the lost time into work that grows or does not divide, "
            "imbalance, waiting and transfer. Then it lists the functions and MPI calls that lose most. "
            "Of several runs with the same number of ranks, it takes the one with the median time.",
        .groups = {comparing, symbol_options()},
        .examples = {{"See how one problem scales", "mpiprof scaling run1 run2 run4 run8"},
                     {"The same where each rank keeps its amount of work", "mpiprof scaling --weak run*"},
                     {"Write a page with plots", "mpiprof scaling --format=html -o scaling.html run*"}},
        .run = run_scaling};
}

}  // namespace mpiprof
