// mpiprof resolve
#include <unistd.h>

#include <algorithm>

#include "launcher/cli/terminal.hpp"
#include "launcher/commands/command.hpp"
#include "launcher/commands/symbol_options.hpp"
#include "resolver/export/resolve.hpp"
#include "resolver/pipeline/build_report.hpp"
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
        throw usage_error("resolve needs an input",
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
    for (Resolution& result : resolve_with_progress(request, folder)) {
        std::ranges::for_each(result.warnings, print_problem);
        Report modules = module_report(std::move(result.resolved), options.has("verbose"));
        write_output(gap + paint("Modules of " + printable(result.subject), Ink::bold, style) + '\n' +
                     text_report(modules, {style}) + how_to_open(result));
        gap = "\n";
    }
    return 0;
}

}  // namespace

Command resolve_command() {
    const OptionGroup resolving{
        "Resolving",
        {{"output", "DIR", "write to this folder, which is created if necessary (required)", 'o'},
         {"jobs", "N", "use N threads (default: one for each CPU)"},
         {"verbose", "",
          "list each file that was tried for function names, and why it was used or rejected"}}};
    return {
        .summary = "add function names to a profile, for perf report, KCachegrind or pprof",
        .usage = {"mpiprof resolve [OPTIONS] INPUT... -o DIR"},
        .description =
            "Finds the function names for the addresses in a profile. It prints where each library's names came "
            "from, which libraries have none, and how to get those.\n\n"
            "It writes to DIR what the profiler's own viewer needs to show the names: a callgrind file with names and "
            "lines, a folder for perf --buildid-dir, or a profile.proto for pprof. An INPUT is a run directory, a file "
            "from perf, callgrind or gperftools, or a folder of such files. The inputs are not changed.",
        .groups = {resolving, symbol_options()},
        .examples = {{"See which libraries have no names, and which package has them",
                      "mpiprof resolve perf.data -o resolved"},
                     {"Add names for KCachegrind, from a debug package that is not installed",
                      "mpiprof resolve --package libgsl-dbg_*.deb callgrind.out.4711 -o resolved"},
                     {"Name a profile from another machine, with a copy of that machine's files",
                      "mpiprof resolve --sysroot cluster-root --verbose cpu.prof -o resolved"}},
        .run = run_resolve};
}

}  // namespace mpiprof
