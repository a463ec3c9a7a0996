// mpiprof resolve
#include <unistd.h>

#include <algorithm>

#include "launcher/cli/terminal.hpp"
#include "launcher/cli/terminal_progress.hpp"
#include "launcher/commands/command.hpp"
#include "launcher/commands/symbol_options.hpp"
#include "resolver/export/resolve.hpp"
#include "resolver/report/module_table.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

std::vector<Resolution> resolve_with_progress(const LoadRequest& request, const std::string& folder) {
    TerminalProgress progress;
    return resolve_profiles(request, folder, progress);
}

/// Not wrapped, so that a command can be pasted.
std::string how_to_open(const Resolution& result) {
    if (result.written.empty()) return "";
    const std::size_t others = result.written.size() - 1;
    std::string text = "\nWrote " + printable(result.written.front()) +
                       (others > 0 ? " and " + count_of(others, "more file") : "") + ". To see the names:\n";
    for (const std::string& command : result.commands) text += "  " + printable(command) + '\n';
    return text;
}

int run_resolve(const Command& self, Arguments arguments) {
    const Options options{self.groups, arguments};
    if (options.operands().empty()) {
        throw usage_error("resolve needs something to resolve",
                          "name a run directory, or a perf.data, callgrind.out or gperftools file");
    }
    const std::string folder = options.value("output").value_or("");
    if (folder.empty()) {
        throw usage_error("resolve needs a folder to write to",
                          "mpiprof resolve " + shell_line(options.operands()) + " -o resolved");
    }
    const LoadRequest request{options.operands(), symbol_search(options),
                              options.number("jobs", 1).value_or(0)};
    const TextStyle style = text_style(STDOUT_FILENO);
    std::string gap;
    for (const Resolution& result : resolve_with_progress(request, folder)) {
        std::ranges::for_each(result.warnings, print_problem);
        write_output(gap + paint("Modules of " + printable(result.subject), Ink::bold, style) + '\n' +
                     module_table(result.resolved, style, options.has("verbose")) + how_to_open(result));
        gap = "\n";
    }
    return 0;
}

}  // namespace

Command resolve_command() {
    const OptionGroup resolving{
        "Resolving",
        {{"output", "DIR", "the folder to write to; it is made if need be", 'o'},
         {"jobs", "N", "threads to use; all processors by default"},
         {"verbose", "", "list each file that was considered for names, with its verdict"}}};
    return {
        .summary = "put names into a profile, for the profiler's own viewer",
        .usage = {"mpiprof resolve [OPTIONS] INPUT... -o DIR"},
        .description =
            "Finds names for the code in a profile, and prints where they came from, what has none, and how to "
            "get the rest. Into DIR it writes what your viewer needs: the callgrind file with names and lines, a "
            "tree for perf --buildid-dir, or a profile.proto for pprof. An INPUT is a run directory, a perf.data, "
            "callgrind or gperftools file, or a folder of such files. Inputs are never changed.",
        .groups = {resolving, symbol_options()},
        .examples = {{"which libraries lack names, and which package has them",
                      "mpiprof resolve perf.data -o resolved"},
                     {"names for KCachegrind, from a debug package that is not installed",
                      "mpiprof resolve --package libgsl-dbg_*.deb callgrind.out.4711 -o resolved"},
                     {"a profile from another machine, with a copy of its files",
                      "mpiprof resolve --sysroot cluster-root --verbose cpu.prof -o resolved"}},
        .run = run_resolve};
}

}  // namespace mpiprof
