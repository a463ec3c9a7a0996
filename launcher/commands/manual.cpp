#include "launcher/commands/manual.hpp"

namespace mpiprof {
namespace {

/// A line of text that roff prints as it stands.
std::string roff_line(std::string_view text) {
    std::string line = "\\&";
    for (const char c : text) {
        switch (c) {
            case '\\': line += "\\e"; break;
            case '-': line += "\\-"; break;
            case '\'': line += "\\(aq"; break;
            case '\n': line += "\n.br\n\\&"; break;
            default: line += c;
        }
    }
    return line + '\n';
}

std::string command_section(std::string_view name, const Command& command) {
    std::string text = ".SS mpiprof " + std::string{name} + '\n';
    for (const std::string& usage : command.usage) text += ".B\n" + roff_line(usage) + ".br\n";
    text += ".PP\n" + roff_line(command.description);
    for (const OptionGroup& group : command.groups) {
        for (const Option& option : group.options) {
            text += ".TP\n.B\n" + roff_line(option.spelling()) +
                    roff_line(option.help + (option.repeatable ? "; repeatable" : ""));
        }
    }
    for (const Example& example : command.examples) {
        text += ".PP\n" + roff_line("# " + example.purpose) + ".br\n" + roff_line(example.line);
    }
    return text;
}

}  // namespace

std::string manual_page(std::span<const NamedCommand> commands) {
    std::string text = R"(.TH MPIPROF 1 "" "mpiprof )" MPIPROF_VERSION R"("
.nh
.ad l
.SH NAME
mpiprof \- profile every rank of an MPI job, and turn addresses into names
.SH SYNOPSIS
.B mpiprof
[COMMAND] [OPTIONS] ...
.SH COMMANDS
)";
    for (const NamedCommand& command : commands) text += command_section(command.name, command.describe());
    return text + R"(.SH EXIT STATUS
run and exec end with the job's own status; with 125 where mpiprof fails before the program starts,
or a forced library is violated; and with 126 and 127 as a shell does.
The other commands end with 0; with 1 where an input cannot be read; and with 3 where a check fails.
A wrong command line gives 2.
.SH ENVIRONMENT
NO_COLOR, COLUMNS, DEBUGINFOD_URLS, XDG_CACHE_HOME and TMPDIR have their usual meanings.
.SH SEE ALSO
.BR mpirun (1),
.BR perf (1),
.BR valgrind (1),
and the manual in share/doc/mpiprof of the installation.
)";
}

}  // namespace mpiprof
