#include "launcher/commands/run_summary.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "launcher/commands/findings.hpp"
#include "launcher/terminal/terminal.hpp"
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

}  // namespace

void print_run_summary(LoadRequest request, bool verbose) {
    std::signal(SIGXFSZ, SIG_IGN);  // a limit on file size may cost the page, but not the job's status
    const std::string run = shell_line(request.inputs);
    if (!verbose) request.thrifty_on = RankSelection{};
    try {
        Findings findings = examine(request, {.fold = true});
        const std::string more = findings.summary.metric        ? "mpiprof report [--by=line | --tree] "
                                 : findings.tool_results.counts ? "mpiprof report [--by=rank | --format=csv] "
                                                                : "mpiprof libs ";
        const std::string text =
            text_report(findings.report(std::nullopt, verbose, text_style(STDERR_FILENO)));
        std::fputs(('\n' + text + "\nMore: " + more + run + '\n').c_str(), stderr);
        std::fputs(("Page: " + shell_quote(write_page(findings)) + '\n').c_str(), stderr);
    } catch (const Error& error) {
        print_problem(error.problem());
    } catch (const std::exception& error) {
        print_problem({.what = "cannot summarize the run: " + std::string{error.what()},
                       .remedy = "its data is kept; try mpiprof report " + run});
    }
}

}  // namespace mpiprof
