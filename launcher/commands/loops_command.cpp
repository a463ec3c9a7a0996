// mpiprof loops
#include "launcher/cli/terminal.hpp"
#include "launcher/commands/command.hpp"
#include "launcher/commands/findings.hpp"
#include "launcher/commands/symbol_options.hpp"
#include "launcher/commands/view_options.hpp"
#include "resolver/report/loop_report.hpp"

namespace mpiprof {
namespace {

int run_loops(const Command& self, Arguments arguments) {
    const Options options{self.groups, arguments};
    if (options.operands().empty()) {
        throw usage_error("loops needs a profile",
                          "name a run directory, or a perf.data, callgrind or gperftools file");
    }
    const bool as_json = options.choice("format", {"text", "json"}) == "json";
    const std::size_t most = options.number("top").value_or(as_json ? 20 : 5);
    View view = basic_view(options);
    view.fold = true;

    Findings findings = examine(load_request(options, options.operands()), view);
    const std::vector<Problem> warnings = findings.add_loops(most, options.value("cpu"));
    findings.warnings.insert(findings.warnings.begin(), warnings.begin(), warnings.end());
    const Report report = findings.report(std::nullopt, false, output_style(options));
    write_output(as_json ? loops_json(report) : loops_text(report), options.value("output"));
    return 0;
}

}  // namespace

Command loops_command() {
    const OptionGroup own{
        "Loops",
        {{"format", "FORMAT", "text (the default) or json", 0, false, {"text", "json"}},
         {"top", "N", "loops to show; 0 shows all of the hot functions'"},
         {"cpu", "NAME", "the CPU to estimate cycles for, by LLVM's name; this machine's by default"}}};
    return {
        .summary = "show the hot loops and what limits them",
        .usage = {"mpiprof loops [OPTIONS] INPUT..."},
        .description =
            "Finds the innermost loops of the hot functions in their machine code, so it needs no source and no "
            "rebuild. For each it counts what an iteration does, estimates its best case in cycles where "
            "llvm-mca is installed, and says what would help.",
        .groups = {with_view_options(own), symbol_options()},
        .examples = {{"the five hottest loops", "mpiprof loops RUN"},
                     {"on a login node whose CPU is not the compute nodes'",
                      "mpiprof loops --cpu=icelake-server RUN"}},
        .run = run_loops};
}

}  // namespace mpiprof
