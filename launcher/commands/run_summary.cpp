#include "launcher/commands/run_summary.hpp"

#include <unistd.h>

#include <cstdio>

#include "launcher/cli/terminal.hpp"
#include "resolver/pipeline/build_report.hpp"
#include "resolver/pipeline/live_stacks.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/tool_table.hpp"

namespace mpiprof {
namespace {

void print_summary(Report& report, const std::string& run) {
    const bool has_counts = tool_info(report.profile->job.tool).output == ToolOutput::counts;
    const std::string more = !report.profile->metrics.empty() ? "mpiprof report [--by=line | --tree] "
                             : has_counts                     ? "mpiprof report [--by=rank | --format=csv] "
                                                              : "mpiprof libs ";
    const std::string text =
        text_report(report, {.style = text_style(STDERR_FILENO), .verbose = report.view.verbose});
    std::fputs(('\n' + text + "\nMore: " + more + shell_quote(run) + '\n').c_str(), stderr);
}

/// Writes the run's page, and before that prints the summary of `view`, if there is one. A failure becomes a
/// warning.
void summarize_run(const LoadRequest& request, const std::optional<View>& view) {
    const std::string& run = request.inputs.front();
    try {
        TerminalProgress progress;
        const View of_page{.fold = true, .explore = true};
        const auto job = load_measurements(request, progress, of_page);
        if (view) {
            Report summary = analyse(job, *view);
            progress.finish();
            print_summary(summary, run);
        }
        progress.update("writing the page", 0, 0);
        Report page = analyse(job, of_page);
        write_output(html_report(page, {}), run + "/report.html");
        progress.finish();
        if (view) std::fputs(("Page: " + shell_quote(run + "/report.html") + '\n').c_str(), stderr);
    } catch (const Error& error) {
        print_problem(error.problem());
    } catch (const std::exception& error) {
        print_problem({.what = "cannot summarize the run: " + std::string{error.what()},
                       .remedy = "its data is kept; try mpiprof report " + shell_line(request.inputs)});
    }
}

}  // namespace

void print_run_summary(const LoadRequest& request, bool verbose) {
    summarize_run(request, View{.fold = true, .verbose = verbose});
}

void print_last_stacks(const LoadRequest& request) {
    try {
        Report report = build_stack_report({.load = request});
        std::fputs(('\n' + text_report(report, {.style = text_style(STDERR_FILENO)})).c_str(), stderr);
    } catch (const Error& error) {
        print_problem(error.problem());
    }
}

void store_run_summary(const LoadRequest& request) {
    summarize_run(request, std::nullopt);
}

}  // namespace mpiprof
