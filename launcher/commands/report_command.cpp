// mpiprof report
#include "launcher/commands/report_command.hpp"

#include <unistd.h>

#include <algorithm>

#include "launcher/cli/terminal.hpp"
#include "launcher/commands/symbol_options.hpp"
#include "launcher/commands/view_options.hpp"

namespace mpiprof {
namespace {

Option format_option() {
    Option option{"format", "FORMAT",
                  "write text (default), json, csv, html, folded, pprof, callgrind or trace"};
    for (const ReportFormat& format : report_formats) option.choices.emplace_back(format.name);
    return option;
}

/// In the order of Grouping.
std::vector<std::string> grouping_names() {
    return {"function", "line", "module", "rank", "thread", "peer", "time"};
}

void check_view(const Options& options, const View& view, const ReportFormat& format) {
    if (view.callers && (view.tree || options.has("by")))
        throw usage_error("--callers is a view of its own", "leave out --tree and --by");
    if (view.callers && !format.has_any_table) {
        throw usage_error(
            "--callers does not apply to --format=" + std::string{format.name},
            "use text, json or csv; the page and the viewers of the other formats show callers themselves");
    }
    if (view.window && view.by == Grouping::peer) {
        throw usage_error(
            "--by=peer cannot be limited by --time, since the messages to each peer are counted only for the whole run",
            "--by=time shows how much all ranks sent in each slice");
    }
}

View chosen_view(const Options& options, const ReportFormat& format) {
    const std::vector<std::string> groupings = grouping_names();
    const auto by = std::ranges::find(groupings, options.choice("by", groupings).value_or("function"));
    View view = basic_view(options);
    view.by = static_cast<Grouping>(by - groupings.begin());
    view.inline_frames = options.has("inline");
    view.tree = options.has("tree");
    view.fold = format.folds && !options.has("no-fold");
    view.verbose = options.has("verbose");
    view.callers = options.value("callers");
    view.time_rows = options.number("top").value_or(view.time_rows);
    check_view(options, view, format);
    format.adjust(view);
    return view;
}

int check_completeness(const Report& report) {
    std::vector<RankNumber> lacking;
    for (const RankId id : report.ranks) {
        const Rank& rank = report.profile->ranks[id];
        if (rank.data == RankData::partial || rank.data == RankData::missing) lacking.push_back(rank.number);
    }
    if (lacking.empty()) return 0;
    print_problem({.what = "--strict: the data of " + name_ranks(lacking) + " is partial or missing",
                   .remedy = "the report's warnings say why; --ranks picks the others"});
    return exit_status::check_failed;
}

void check_destination(const Options& options, const ReportFormat& format) {
    const std::string given = "--format=" + std::string{format.name};
    if (format.is_binary && !options.has("output") && isatty(STDOUT_FILENO) != 0)
        throw usage_error(given + " is binary, and standard output is a terminal", "add -o profile.pb.gz");
}

}  // namespace

int run_report(const Command& self, Arguments arguments, RankReading& reading) {
    const Options options{self.groups, arguments};
    if (options.operands().empty()) {
        throw usage_error("report needs an input",
                          "name a run directory, or a perf.data, callgrind.out or gperftools file");
    }
    const ReportFormat& format = chosen_format(options, format_option());
    ReportRequest request{load_request(options, options.operands()), chosen_view(options, format)};
    request.load.shared_reading = &reading;
    const OutputOptions how{output_style(options), options.number("top"), request.view.verbose,
                            chosen_table(options, format)};
    check_destination(options, format);

    TerminalProgress progress;
    Report report = build_report(request, progress);
    const std::string output = format.write(report, how);
    progress.finish();
    write_output(output, options.value("output"));
    if (!format.has_any_table || format.has_one_table) print_window(report.window);
    // Other formats hold no warnings, or nobody may be reading them.
    if (!format.for_terminal || options.has("output"))
        std::ranges::for_each(report.warnings(), print_problem);
    return options.has("strict") ? check_completeness(report) : 0;
}

Command report_command() {
    const OptionGroup reporting{
        "Reporting",
        {format_option(),
         {"by", "WHAT",
          "print one row for each function (default), line, module, rank or thread; with peer, for each pair of ranks that exchange messages; with time, for each slice of the run",
          0, false, grouping_names()},
         {"inline", "",
          "list inlined functions separately, instead of adding their cost to the function that contains them"},
         {"tree", "", "show the call tree, starting at the outermost function"},
         {"callers", "FUNCTION", "show the calls that lead to FUNCTION, from the bottom up"},
         {"no-fold", "", "also show the functions inside MPI, the OpenMP runtime and program start-up"},
         {"top", "N", "show N rows; 0 shows all"},
         {"table", "NAME", "with --format=csv, write this table, such as mpi_calls, libraries or loops"},
         {"strict", "", "exit with status 3 if the data of any rank is incomplete or missing"},
         {"verbose", "",
          "list each file that was tried for function names, and why it was used or rejected"}}};
    return {
        .summary = "show where a run, or a profiler's own file, spent its time",
        .usage = {"mpiprof report [OPTIONS] INPUT..."},
        .description =
            "Adds up the costs of all ranks, and lists the most expensive functions. An INPUT is a run directory, "
            "a file from perf, callgrind, gperftools or py-spy (one for each rank), or a folder of such files.",
        .groups = {with_view_options(reporting), symbol_options()},
        .examples = {{"Show the most expensive source lines of rank 2",
                      "mpiprof report --by=line --ranks=2 RUN"},
                     {"Show which function calls which", "mpiprof report --tree RUN"},
                     {"Show the run over time", "mpiprof report --by=time RUN"},
                     {"Show who calls memcpy after the first minute",
                      "mpiprof report --time=60: --callers=memcpy RUN"},
                     {"Name the addresses in a perf.data, with a debug package that is not installed",
                      "mpiprof report --package libgsl-dbg_*.deb perf.data"},
                     {"Write one HTML page that you can open or send",
                      "mpiprof report --format=html -o report.html RUN"},
                     {"List every function, for a script", "mpiprof report --format=json RUN"}},
        .run = [](const Command& self, Arguments arguments) {
            return run_report(self, arguments, RankReading::alone());
        }};
}

}  // namespace mpiprof
