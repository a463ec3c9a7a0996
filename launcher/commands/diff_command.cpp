// mpiprof diff
#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "launcher/cli/terminal.hpp"
#include "launcher/commands/command.hpp"
#include "launcher/commands/findings.hpp"
#include "launcher/commands/symbol_options.hpp"
#include "launcher/commands/view_options.hpp"
#include "resolver/analysis/counts/count_difference.hpp"
#include "resolver/analysis/logs/read_logs.hpp"
#include "resolver/import/loads/census_inputs.hpp"
#include "resolver/report/difference_report.hpp"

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

LoadedModules loaded_by(const std::string& input, const RankSelection& selection) {
    const std::vector<LibraryCensus> censuses = read_each_census(input);
    // The ranks of several runs are numbered on from each other, which their records do not know.
    const auto is_chosen = [&](RankNumber rank) { return censuses.size() > 1 || selection.contains(rank); };
    LoadedModules loaded;
    for (const LibraryCensus& census : censuses) {
        for (const LoadedObject& object : census.objects) {
            if (std::ranges::any_of(object.ranks, is_chosen)) loaded.modules.push_back(object.module);
        }
        if (!census.damage.empty() || census.objects.empty()) loaded.complete = false;
    }
    return loaded;
}

Difference compare_inputs(const Options& options, const View& view) {
    const std::vector<std::string>& inputs = options.operands();
    const ResolvedProfile before = load_named(load_request(options, {inputs[0]}));
    const ResolvedProfile after = load_named(load_request(options, {inputs[1]}));
    if (before.profile.job.tool != "stat" || after.profile.job.tool != "stat")
        return compare(before, after, view,
                       {loaded_by(inputs[0], view.ranks), loaded_by(inputs[1], view.ranks)});
    const auto counts_of = [&](const ResolvedProfile& run) {
        return read_logs(run.profile, view.ranks).counts.value_or(Counts{});
    };
    return compare_counts(counts_of(before), counts_of(after), view.metric);
}

int run_diff(const Command& self, Arguments arguments) {
    const Options options{self.groups, arguments};
    if (options.operands().size() != 2) {
        throw usage_error("diff compares two profiles",
                          "mpiprof diff BEFORE AFTER; each is a run directory, a file, or a folder of files");
    }
    const bool as_json = options.choice("format", {"text", "json"}) == "json";
    const auto limit = allowed_growth(options);
    const auto top = options.number("top");
    View view = basic_view(options);
    view.fold = !as_json && !options.has("no-fold");

    const Difference difference = compare_inputs(options, view);
    write_output(
        as_json ? difference_json(difference, top) : difference_text(difference, top, output_style(options)),
        options.value("output"));

    if (!limit || !difference.total.grew_beyond(*limit)) return 0;
    print_problem({.what = "the total changed by " + relative_change(difference.total) +
                           ", more than --fail-above allows"});
    return exit_status::check_failed;
}

}  // namespace

Command diff_command() {
    const OptionGroup comparing{
        "Comparing",
        {{"format", "FORMAT", "text (the default) or json", 0, false, {"text", "json"}},
         {"fail-above", "PERCENT",
          "exit with 3 where the total grew by more than this, and by more than noise"},
         {"no-fold", "", "compare the functions inside MPI, OpenMP's runtime and start-up too"},
         {"top", "N", "rows to show; 0 shows all"}}};
    return {
        .summary = "show what changed between two profiles",
        .usage = {"mpiprof diff [OPTIONS] BEFORE AFTER"},
        .description =
            "Compares each function's self cost, summed over ranks, and lists the libraries that changed. "
            "Functions are paired by name, so the program may have been rebuilt, or run on another number of "
            "ranks. A difference that sampling alone could cause is marked as noise. Of two runs of "
            "--tool=stat it compares the events and the regions.",
        .groups = {with_view_options(comparing), symbol_options()},
        .examples = {{"what an optimization gained", "mpiprof diff run-before run-after"},
                     {"in CI, with callgrind's exact counts",
                      "mpiprof diff --fail-above=2 baseline candidate"}},
        .run = run_diff};
}

}  // namespace mpiprof
