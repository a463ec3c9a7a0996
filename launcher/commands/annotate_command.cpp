// mpiprof annotate
#include "launcher/cli/terminal.hpp"
#include "launcher/commands/command.hpp"
#include "launcher/commands/symbol_options.hpp"
#include "launcher/commands/view_options.hpp"
#include "resolver/analysis/costs/annotation.hpp"
#include "resolver/analysis/timeline/window.hpp"

namespace mpiprof {
namespace {

int run_annotate(const Command& self, Arguments arguments) {
    const Options options{self.groups, arguments};
    const std::vector<std::string>& operands = options.operands();
    if (operands.size() < 2) {
        throw usage_error("annotate needs a profile and a function", "as in: mpiprof annotate RUN main");
    }
    const View view = basic_view(options);
    TerminalProgress progress;
    const Analysis analysis{
        load_measurements(load_request(options, {operands.begin(), operands.end() - 1}), progress, view),
        view};
    const std::string text = annotate(analysis, operands.back(), options.has("asm"), output_style(options));
    progress.finish();
    print_window(describe_window(*analysis.job));
    write_output(text, options.value("output"));
    return 0;
}

}  // namespace

Command annotate_command() {
    return {
        .summary = "show the cost of each source line or instruction of one function",
        .usage = {"mpiprof annotate [OPTIONS] INPUT... FUNCTION"},
        .description =
            "FUNCTION is a function's name, or any part of it that matches only one function. You may leave out parameters "
            "and namespaces. Inlined functions work too. If the code has no line information, its instructions are shown.",
        .groups = {with_view_options({"Annotating", {{"asm", "", "also show the machine instructions"}}}),
                   symbol_options()},
        .examples = {{"Show the lines of a C++ method, on rank 2",
                      "mpiprof annotate --ranks=2 RUN PairLJCut::compute"},
                     {"Show a function that has no name", "mpiprof annotate RUN libfftw3.so.3+0x1b8190"}},
        .run = run_annotate};
}

}  // namespace mpiprof
