// mpiprof annotate
#include "launcher/cli/terminal.hpp"
#include "launcher/commands/command.hpp"
#include "launcher/commands/findings.hpp"
#include "launcher/commands/symbol_options.hpp"
#include "launcher/commands/view_options.hpp"
#include "resolver/analysis/loops/list_code.hpp"
#include "resolver/report/annotation.hpp"

namespace mpiprof {
namespace {

int run_annotate(const Command& self, Arguments arguments) {
    const Options options{self.groups, arguments};
    const std::vector<std::string>& operands = options.operands();
    if (operands.size() < 2) {
        throw usage_error("annotate needs a profile and a function", "as in: mpiprof annotate RUN main");
    }
    const Findings findings =
        examine(load_request(options, {operands.begin(), operands.end() - 1}), basic_view(options));

    Annotation annotation{.function = choose_function(findings.resolved, operands.back())};
    annotation.costs = costs_within(findings.resolved, findings.summary, annotation.function);
    if (options.has("asm") || !has_source_lines(findings.resolved.symbols, annotation)) {
        ModuleStore modules{findings.request.search};
        annotation.listing = list_functions(findings.resolved, {&annotation.function, 1}, modules).front();
    }
    write_output(annotation_text(findings.report(std::nullopt, false, output_style(options)), annotation),
                 options.value("output"));
    return 0;
}

}  // namespace

Command annotate_command() {
    return {
        .summary = "show one function's source lines and instructions with their costs",
        .usage = {"mpiprof annotate [OPTIONS] INPUT... FUNCTION"},
        .description =
            "FUNCTION may lack its parameters and namespaces, or be any part of a name that fits one function; "
            "it may be one that was inlined. For code without line information the instructions are shown.",
        .groups = {with_view_options({"Annotating", {{"asm", "", "show the instructions too"}}}),
                   symbol_options()},
        .examples = {{"the lines of a method, on rank 2",
                      "mpiprof annotate --ranks=2 RUN PairLJCut::compute"},
                     {"a function that has no name", "mpiprof annotate RUN libfftw3.so.3+0x1b8190"}},
        .run = run_annotate};
}

}  // namespace mpiprof
