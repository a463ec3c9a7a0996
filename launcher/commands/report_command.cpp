// mpiprof report
#include "launcher/commands/report_command.hpp"

#include <unistd.h>

#include <algorithm>

#include "launcher/cli/terminal.hpp"
#include "launcher/commands/findings.hpp"
#include "launcher/commands/symbol_options.hpp"
#include "launcher/commands/view_options.hpp"

namespace mpiprof {
namespace {

std::vector<std::string> format_names() {
    std::vector<std::string> names;
    for (const ReportFormat& format : report_formats()) names.emplace_back(format.name);
    return names;
}

/// In the order of Grouping.
std::vector<std::string> grouping_names() {
    return {"function", "line", "module", "rank", "thread"};
}

const ReportFormat& chosen_report_format(const Options& options) {
    const std::vector<std::string> names = format_names();
    const std::string name = options.choice("format", names).value_or(names.front());
    return *std::ranges::find(report_formats(), name, &ReportFormat::name);
}

View chosen_view(const Options& options, const ReportFormat& format) {
    const std::vector<std::string> groupings = grouping_names();
    const auto by = std::ranges::find(groupings, options.choice("by", groupings).value_or("function"));
    View view = basic_view(options);
    view.by = static_cast<Grouping>(by - groupings.begin());
    view.inline_frames = options.has("inline");
    view.tree = options.has("tree");
    view.fold = format.for_the_eye && !options.has("no-fold");
    if (format.adjust != nullptr) format.adjust(view);
    return view;
}

int check_completeness(const Report& report) {
    std::vector<RankNumber> lacking;
    for (const RankCost& row : report.summary.ranks) {
        const Rank& rank = report.profile.ranks[row.rank];
        if (rank.data == RankData::partial || rank.data == RankData::missing) lacking.push_back(rank.number);
    }
    if (lacking.empty()) return 0;
    print_problem({.what = "--strict: the data of " + name_ranks(lacking) + " is partial or missing",
                   .remedy = "the report's warnings say why; --ranks picks the others"});
    return exit_status::check_failed;
}

}  // namespace

int run_report(const Command& self, Arguments arguments, RankReading& reading) {
    const Options options{self.groups, arguments};
    if (options.operands().empty()) {
        throw usage_error("report needs something to report on",
                          "name a run directory, or a perf.data, callgrind.out or gperftools file");
    }
    const ReportFormat& format = chosen_report_format(options);
    const View view = chosen_view(options, format);
    const auto top = options.number("top");
    const auto output = options.value("output");
    if (format.name == "pprof" && !output && isatty(STDOUT_FILENO) != 0) {
        throw usage_error("--format=pprof is binary, and standard output is a terminal",
                          "add -o profile.pb.gz");
    }

    LoadRequest request = load_request(options, options.operands());
    request.shared_reading = &reading;
    Findings findings = examine(request, view);
    if (format.name == "html" && !view.inline_frames) findings.add_loops();
    const Report report = findings.report(top, options.has("verbose"), output_style(options));
    write_output(format.write(report), output);
    // Other formats hold no warnings, or nobody may be reading them.
    if (format.name != "text" || output) std::ranges::for_each(report.warnings, print_problem);
    return options.has("strict") ? check_completeness(report) : 0;
}

Command report_command() {
    const OptionGroup reporting{
        "Reporting",
        {{"format", "FORMAT", "text (the default), json, csv, html, folded, pprof or callgrind", 0, false,
          format_names()},
         {"by", "WHAT", "function (the default), line, module, rank or thread", 0, false, grouping_names()},
         {"inline", "", "charge inlined functions, not the function that holds their code"},
         {"tree", "", "show the call tree, from the top down"},
         {"no-fold", "", "show the functions inside MPI, OpenMP's runtime and start-up too"},
         {"top", "N", "rows to show; 0 shows all"},
         {"strict", "", "exit with 3 where a rank's data is partial or missing"},
         {"verbose", "", "list each file that was considered for names, with its verdict"}}};
    return {
        .summary = "show the costs of a run, or of profilers' own files",
        .usage = {"mpiprof report [OPTIONS] INPUT..."},
        .description =
            "Adds up the ranks of a profile and names its code. An INPUT is a run directory, a perf.data, "
            "callgrind or gperftools file (one for each rank), or a folder of such files.",
        .groups = {with_view_options(reporting), symbol_options()},
        .examples = {{"the hottest source lines of rank 2", "mpiprof report --by=line --ranks=2 RUN"},
                     {"who calls what", "mpiprof report --tree RUN"},
                     {"a perf.data full of hex addresses, with a debug package that is not installed",
                      "mpiprof report --package libgsl-dbg_*.deb perf.data"},
                     {"one page to look at, or to mail", "mpiprof report --format=html -o report.html RUN"},
                     {"every function, for a script", "mpiprof report --format=json RUN"}},
        .run = [](const Command& self, Arguments arguments) {
            return run_report(self, arguments, RankReading::alone());
        }};
}

}  // namespace mpiprof
