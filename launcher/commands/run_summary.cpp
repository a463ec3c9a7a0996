#include "launcher/commands/run_summary.hpp"

#include <unistd.h>

#include <cstdio>

#include "launcher/commands/findings.hpp"
#include "launcher/terminal/terminal.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {

void print_run_summary(const LoadRequest& request, bool verbose) {
    const std::string run = shell_line(request.inputs);
    try {
        const Findings findings = examine(request, {.fold = true});
        const std::string more =
            findings.summary.metric ? "mpiprof report [--by=line | --tree] " : "mpiprof libs ";
        const std::string text =
            text_report(findings.report(std::nullopt, verbose, text_style(STDERR_FILENO)));
        std::fputs(('\n' + text + "\nMore: " + more + run + '\n').c_str(), stderr);
    } catch (const Error& error) {
        print_problem(error.problem());
    } catch (const std::exception& error) {
        print_problem({.what = "cannot summarize the run: " + std::string{error.what()},
                       .remedy = "its data is kept; try mpiprof report " + run});
    }
}

}  // namespace mpiprof
