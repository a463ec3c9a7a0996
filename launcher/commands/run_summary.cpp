#include "launcher/commands/run_summary.hpp"

#include <unistd.h>

#include <cstdio>

#include "launcher/cli/terminal.hpp"
#include "launcher/commands/findings.hpp"
#include "resolver/report/page_data.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// Returns the page's path.
std::string write_page(Findings& findings) {
    View view = findings.summary.view;
    ask_for_page(view);
    findings.summary = summarize(findings.resolved, view);
    findings.add_loops();
    std::string path = findings.request.inputs.front() + "/report.html";
    write_output(html_report(findings.report(std::nullopt, false, {})), path);
    return path;
}

void print_summary(const Findings& findings, bool verbose) {
    const std::string more = findings.summary.metric        ? "mpiprof report [--by=line | --tree] "
                             : findings.tool_results.counts ? "mpiprof report [--by=rank | --format=csv] "
                                                            : "mpiprof libs ";
    const std::string text = text_report(findings.report(std::nullopt, verbose, text_style(STDERR_FILENO)));
    std::fputs(('\n' + text + "\nMore: " + more + shell_line(findings.request.inputs) + '\n').c_str(),
               stderr);
}

/// Gives the run's findings to `use`. A failure becomes a warning.
template <class Use>
void with_findings(const LoadRequest& request, const Use& use) {
    try {
        Findings findings = examine(request, {.fold = true});
        use(findings);
    } catch (const Error& error) {
        print_problem(error.problem());
    } catch (const std::exception& error) {
        print_problem({.what = "cannot summarize the run: " + std::string{error.what()},
                       .remedy = "its data is kept; try mpiprof report " + shell_line(request.inputs)});
    }
}

}  // namespace

void print_run_summary(const LoadRequest& request, bool verbose) {
    with_findings(request, [verbose](Findings& findings) {
        print_summary(findings, verbose);
        std::fputs(("Page: " + shell_quote(write_page(findings)) + '\n').c_str(), stderr);
    });
}

void store_run_summary(const LoadRequest& request) {
    with_findings(request, write_page);
}

}  // namespace mpiprof
