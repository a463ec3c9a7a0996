// mpiprof diff
#include <cmath>
#include <cstdlib>

#include "launcher/cli/terminal.hpp"
#include "launcher/commands/command.hpp"
#include "launcher/commands/symbol_options.hpp"
#include "launcher/commands/view_options.hpp"
#include "resolver/analysis/costs/difference.hpp"

namespace mpiprof {
namespace {

std::optional<double> allowed_growth(const Options& options) {
    const auto text = options.value("fail-above");
    if (!text) return std::nullopt;
    char* rest = nullptr;
    const double percent = std::strtod(text->c_str(), &rest);
    const std::string_view unit = rest;
    if (rest != text->c_str() && (unit.empty() || unit == "%") && std::isfinite(percent) && percent >= 0)
        return percent;
    throw usage_error("--fail-above cannot be '" + *text + "'", "give a percentage, as in --fail-above=2.5");
}

int judge_growth(const Difference& difference, double limit) {
    int status = 0;
    for (const auto& [what, change] :
         {std::pair{"the total", std::optional{difference.total}},
          {"the wall time, without the waiting for cores,", difference.undisturbed_wall}}) {
        if (!change || !change->grew_beyond(limit)) continue;
        print_problem({.what = std::string{what} + " changed by " + relative_change(*change) +
                               ", more than --fail-above allows"});
        status = exit_status::check_failed;
    }
    return status;
}

int run_diff(const Command& self, Arguments arguments) {
    const Options options{self.groups, arguments};
    if (options.operands().size() != 2) {
        throw usage_error("diff compares two profiles",
                          "mpiprof diff BEFORE AFTER; each is a run directory, a file, or a folder of files");
    }
    const ReportFormat& format = chosen_format(options);
    const auto limit = allowed_growth(options);
    const auto top = options.number("top");
    View view = basic_view(options);
    view.fold = format.folds && !options.has("no-fold");

    TerminalProgress progress;
    const auto [difference, windows] =
        compare_inputs(load_request(options, {options.operands()[0]}),
                       load_request(options, {options.operands()[1]}), view, progress);
    progress.finish();
    Report report = difference_report(difference);
    if (windows) report.sections.insert(report.sections.begin(), *windows);
    write_output(format.write(report, {output_style(options), top}), options.value("output"));

    return limit ? judge_growth(difference, *limit) : 0;
}

}  // namespace

Command diff_command() {
    const OptionGroup comparing{
        "Comparing",
        {text_or_json_option(),
         {"fail-above", "PERCENT",
          "exit with status 3 if the total cost, or the wall time of sampled runs, grew by more than PERCENT and by more than the noise"},
         {"no-fold", "", "also compare the functions inside MPI, the OpenMP runtime and program start-up"},
         {"top", "N", "show N rows; 0 shows all"}}};
    return {
        .summary = "show what changed between two profiles",
        .usage = {"mpiprof diff [OPTIONS] BEFORE AFTER"},
        .description =
            "Compares the wall time and the self cost of each function, summed over all ranks, and lists the libraries that changed. "
            "Functions are matched by name, so you may rebuild the program or change the number of ranks. A difference that is "
            "small enough to come from sampling is marked as noise. For two runs of --tool=stat, it compares the event counts and the regions.",
        .groups = {with_view_options(comparing), symbol_options()},
        .examples = {{"See what an optimization gained", "mpiprof diff run-before run-after"},
                     {"Fail a CI job if callgrind's count grew by more than 2%",
                      "mpiprof diff --fail-above=2 baseline candidate"}},
        .run = run_diff};
}

}  // namespace mpiprof
