// mpiprof libs
#include <unistd.h>

#include <cstdlib>
#include <functional>

#include "launcher/cli/terminal.hpp"
#include "launcher/commands/command.hpp"
#include "launcher/commands/symbol_options.hpp"
#include "launcher/commands/view_options.hpp"
#include "launcher/job/job.hpp"
#include "launcher/job/loader_options.hpp"
#include "resolver/analysis/libraries/listing.hpp"
#include "resolver/import/loads/libraries.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

/// In a pipe each library keeps to one line, for grep.
TextStyle listing_style() {
    TextStyle style = text_style(STDOUT_FILENO);
    if (isatty(STDOUT_FILENO) == 0 && std::getenv("COLUMNS") == nullptr) style.width = 4096;
    return style;
}

/// The options that say what to print. Reading them first refuses a wrong one before a job starts.
class ListingPrinter {
public:
    explicit ListingPrinter(const Options& options)
        : request_{options.value("match").value_or(""), options.value("symbol"), options.has("all")},
          finder_{symbol_search(options)},
          format_{chosen_format(options)},
          check_{options.has("check")} {}

    /// Returns the exit status.
    int print(const LoadedLibraries& loads, const std::vector<Problem>& other_warnings) const {
        LibraryListing listing = list_libraries(loads, request_, finder_);
        listing.warnings.insert(listing.warnings.end(), other_warnings.begin(), other_warnings.end());
        Report report = library_report(listing);
        write_output(format_.write(report, {listing_style()}));
        if (!check_ || (!listing.ranks_disagree && !listing.rows.empty())) return 0;
        print_problem(listing.ranks_disagree
                          ? Problem{.what = "--check: the ranks did not load the same libraries",
                                    .remedy = "the warnings say which, and why"}
                          : Problem{.what = "--check: no library is listed, so nothing was checked",
                                    .remedy = "leave out --match and --symbol to list all loaded libraries"});
        return exit_status::check_failed;
    }

private:
    ListingRequest request_;
    FileFinder finder_;
    const ReportFormat& format_;
    bool check_;
};

OptionGroup libs_line_options() {
    return {"When running a command",
            {{"no-run", "", "stop each rank just before main, so that a long job is checked in seconds"},
             {"output", "DIR", "keep the run directory in DIR", 'o'},
             remote_prefix_option()}};
}

int list_recorded(const Options& options) {
    for (const OptionGroup& group : {libs_line_options(), loader_options()}) {
        for (const Option& option : group.options) {
            if (!options.has(option.name)) continue;
            throw usage_error(
                "--" + option.name + " applies only when libs runs a command, but " +
                    options.operands().front() + " is a finished run",
                "leave it out, or give a command: mpiprof libs --" + option.name + " ... -np 4 ./a.out");
        }
    }
    const ListingPrinter printer{options};
    std::vector<Problem> warnings;
    const LoadedLibraries loads = read_libraries_of(options.operands(), warnings);
    return printer.print(loads, warnings);
}

int list_by_running(const JobLine& given) {
    const ListingPrinter printer{given.options};
    return run_for_libraries(given, std::bind_front(&ListingPrinter::print, &printer));
}

/// A lone word is more often a mistyped run than a mistyped program.
void refuse_unknown_name(const std::string& name) {
    std::error_code ignored;
    if (name.starts_with('-') || std::filesystem::exists(name, ignored) || find_on_path(name)) return;
    throw Error{
        {.what = "there is no run, profile or program called " + name,
         .remedy = "check the name; runs are called mpiprof.<program>.<date>-<time> unless -o named them"}};
}

void refuse_measuring_option(const std::string& word) {
    const std::vector<OptionGroup> measuring{tool_options()};
    if (!word.starts_with("--") || find_option(measuring, word) == nullptr) return;
    throw usage_error(word + " is not an option of libs, because libs runs no profiler",
                      "leave it out; or profile with mpiprof run, and then: mpiprof libs RUN");
}

int run_libs(const Command& self, Arguments arguments) {
    const std::size_t leading = count_leading_options(self.groups, arguments);
    if (leading >= arguments.size()) {
        throw usage_error(
            "libs needs a run directory, a perf.data or a command",
            "name a run directory or a perf.data, or give a command: mpiprof libs -np 4 ./a.out");
    }
    refuse_measuring_option(arguments[leading]);
    if (is_recording(arguments[leading])) return list_recorded(Options{self.groups, arguments});
    if (leading + 1 == arguments.size()) refuse_unknown_name(arguments.back());
    return list_by_running(read_job_line("libs", self.groups, arguments));
}

}  // namespace

Command libs_command() {
    const OptionGroup listing{
        "Listing",
        {{"match", "TEXT", "list only libraries that have TEXT in their name or path"},
         {"symbol", "NAME", "show which library provides this symbol, and which others also define it"},
         {"all", "", "print one row for each library, even if the job has more than 256 ranks"},
         {"check", "",
          "exit with status 3 if ranks loaded different builds of a library, or if no library is listed"},
         text_or_json_option()}};
    return {
        .summary = "show which libraries each rank loaded, and why",
        .usage = {"mpiprof libs [OPTIONS] RUN | perf.data...",
                  "mpiprof libs [OPTIONS] -np N [MPIRUN OPTIONS] [--] PROGRAM [ARGS]",
                  "mpiprof libs [OPTIONS] [mpirun|mpiexec|srun ...] PROGRAM [ARGS]"},
        .description =
            "Lists each library with its path and build-id, the ranks and hosts that loaded it, why the loader chose this file, "
            "and whether it has debug information. The list shows what was really loaded, including by dlopen.\n\n"
            "If you give a command instead of a run, mpiprof runs it without a profiler, and sends the program's output to standard error.",
        .groups = {listing, libs_line_options(), loader_options(), symbol_options()},
        .examples = {{"Which FFTW did the ranks of a run load?", "mpiprof libs --match fftw RUN"},
                     {"Test a long job in seconds", "mpiprof libs --no-run --check srun -n 512 ./a.out"},
                     {"Which library provides fftw_execute: FFTW or MKL?",
                      "mpiprof libs --symbol fftw_execute -np 2 ./a.out"}},
        .ends_in_program = true,
        .run = run_libs};
}

}  // namespace mpiprof
