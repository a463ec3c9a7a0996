// The program mpiprof: its table of subcommands, and its manual page.
#include <malloc.h>

#include <array>
#include <cstdio>

#include "launcher/commands/command.hpp"
#include "launcher/job/loader_options.hpp"
#include "resolver/patch/planner.hpp"

namespace mpiprof {
namespace {

/// The first is the default.
constexpr std::array command_table{
    NamedCommand{"run", run_command},           NamedCommand{"exec", exec_command},
    NamedCommand{"libs", libs_command},         NamedCommand{"report", report_command},
    NamedCommand{"resolve", resolve_command},   NamedCommand{"symbolize", symbolize_command},
    NamedCommand{"annotate", annotate_command}, NamedCommand{"loops", loops_command},
    NamedCommand{"diff", diff_command},         NamedCommand{"stacks", stacks_command},
    NamedCommand{"scaling", scaling_command},   NamedCommand{"events", events_command},
    NamedCommand{"doctor", doctor_command},     NamedCommand{"gather", gather_command},
};

constexpr const char* manual_start = ".TH MPIPROF 1 \"\" \"mpiprof " MPIPROF_VERSION R"("
.nh
.ad l
.SH NAME
mpiprof \- profile every rank of an MPI job, and turn addresses into names
.SH SYNOPSIS
.B mpiprof
[COMMAND] [OPTIONS] ...
.SH COMMANDS
)";

constexpr const char* manual_end = R"(.SH EXIT STATUS
run and exec exit with the status of the job.
They exit with 125 if mpiprof fails before the program starts, or if a rank cannot load a library that was
given with \-\-lib; with 126 if the program is not executable; and with 127 if it is not found.
run exits with 124 if \-\-hang\-timeout has ended the job.
.PP
The other commands exit with 0 on success, with 1 if an input cannot be read, and with 3 if a check fails.
.PP
Every command exits with 2 if its command line is wrong.
.SH ENVIRONMENT
NO_COLOR, COLUMNS, DEBUGINFOD_URLS, XDG_CACHE_HOME and TMPDIR have their usual meanings.
.SH SEE ALSO
.BR mpirun (1),
.BR perf (1),
.BR valgrind (1),
and the manual in the folder share/doc/mpiprof of the installation.
)";

/// --manual makes the installed manual page, and the shells' completion calls --complete.
std::optional<std::string> describe_self(Arguments arguments) {
    if (arguments.empty()) return std::nullopt;
    if (arguments.front() == "--version") return "mpiprof " MPIPROF_VERSION "\n";
    if (arguments.front() == "--manual") return manual_start + manual_sections(command_table) + manual_end;
    if (arguments.front() == "--complete") return completions(command_table, arguments.subspan(1));
    return std::nullopt;
}

/// A report's tables grow by doubling. By default malloc returns each old copy to the kernel, and the page
/// faults for the next one take a tenth of a large report's time.
void keep_freed_memory() {
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    mallopt(M_TOP_PAD, 4 << 20);
}

}  // namespace
}  // namespace mpiprof

int main(int argc, char** argv) {
    mpiprof::keep_freed_memory();
    const std::vector<std::string> arguments{argv + 1, argv + argc};
    mpiprof::hide_env_values({argv + 1, argv + argc});
    if (arguments.size() == 2 && arguments.front() == mpiprof::planner_word)
        return mpiprof::serve_plans(mpiprof::parse_integer<int>(arguments.back()).value_or(-1));
    if (const auto answer = mpiprof::describe_self(arguments))
        return std::fputs(answer->c_str(), stdout) < 0 ? 1 : 0;
    return mpiprof::dispatch_command(mpiprof::command_table, arguments);
}
