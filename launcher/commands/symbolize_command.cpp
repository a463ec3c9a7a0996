#include <cstdio>

#include "launcher/cli/terminal.hpp"
#include "launcher/cli/text_input.hpp"
#include "launcher/commands/command.hpp"
#include "launcher/commands/symbol_options.hpp"
#include "resolver/symbols/backtrace_log.hpp"
#include "resolver/symbols/object_file.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// Progress ends with the search, before anything is printed.
ModuleFiles files_of_object(const std::string& path, const SymbolSearch& search) {
    const Module module = module_of_file(path);
    TerminalProgress progress;
    return ModuleStore{search, progress}.files(module, Reach::servers);
}

void print_verdicts(std::span<const Candidate> candidates) {
    for (const Candidate& candidate : candidates) {
        print_problem({.what = (candidate.accepted ? "took " : "refused ") + candidate.path + " (" +
                               candidate.found_by + "): " + candidate.reason});
    }
}

void symbolize_addresses(const std::string& path, const Options& options) {
    for (const std::string& word : options.operands()) {
        if (parse_address(word)) continue;
        throw usage_error("'" + word + "' is not an address", "give ELF addresses, such as 0x1b8190");
    }
    const SymbolSearch search = symbol_search(options);
    const ModuleFiles files = files_of_object(path, search);
    if (options.has("verbose")) print_verdicts(files.candidates);
    for (const Problem& warning : files.warnings) print_problem(warning);

    FileSymbolizer symbolizer{files, search};
    AddressAnswers answers{symbolizer, !options.has("no-demangle"),
                           [](std::string_view text) { write_output(text); }};
    if (options.operands().empty()) {
        LinesAtHand input;
        while (const std::optional<std::string> lines = input.next()) answers.answer(split(*lines, '\n'));
    } else {
        answers.answer(std::vector<std::string_view>{options.operands().begin(), options.operands().end()});
    }
    if (options.has("verbose")) print_verdicts(symbolizer.match().candidates);
    for (const Problem& warning : symbolizer.warnings()) print_problem(warning);
}

RewrittenLog rewritten_log(const std::string& path, const SymbolSearch& search) {
    const WholeText log = read_whole_text(path);
    TerminalProgress progress;
    ModuleStore modules{search, progress};
    return rewrite_backtraces(log.text, log.modified_ns, modules);
}

void symbolize_log(const std::string& path, const Options& options) {
    if (options.has("obj") || !options.operands().empty()) {
        throw usage_error("--log takes its files and addresses from the log",
                          "leave out --obj and the addresses");
    }
    const RewrittenLog log = rewritten_log(path, symbol_search(options));
    write_output(log.text);
    for (const Problem& warning : log.warnings) print_problem(warning);
}

int run_symbolize(const Command& self, Arguments arguments) {
    const Options options{self.groups, arguments};
    if (const auto log = options.value("log")) {
        symbolize_log(*log, options);
    } else if (const auto object = options.value("obj")) {
        symbolize_addresses(*object, options);
    } else {
        throw usage_error("symbolize needs --obj FILE or --log FILE",
                          "mpiprof symbolize --obj libfoo.so.3 0x1b8190, or mpiprof symbolize --log job.err");
    }
    return 0;
}

}  // namespace

Command symbolize_command() {
    return {
        .summary = "turn addresses, or the backtraces in a log, into function names and source lines",
        .usage = {"mpiprof symbolize [OPTIONS] --obj FILE [ADDRESS...]",
                  "mpiprof symbolize [OPTIONS] --log FILE"},
        .description =
            "Prints the function and the source line of each address. Give ELF addresses, such as the 0x1b8190 in "
            "libfoo.so.3+0x1b8190. If you give none, they are read from standard input, one on each line.\n\n"
            "The output has the format of llvm-symbolizer: two lines for each frame (the function, then "
            "file:line:column), with inlined functions first, and an empty line after each address.",
        .groups =
            {{"Input and output",
              {{"obj", "FILE", "the program, library or debug file that contains the addresses", 'e'},
               {"log", "FILE",
                "copy this log to standard output, and add names to its Open MPI and glibc backtraces; - reads standard input"},
               {"no-demangle", "", "with --obj, do not demangle C++ names"},
               {"verbose", "",
                "with --obj, list each file that was tried, and why it was used or rejected"}}},
             symbol_options()},
        .examples =
            {{"One address", "mpiprof symbolize --obj ./a.out 0x1189"},
             {"A stripped library, with its downloaded debug package",
              "mpiprof symbolize --obj /usr/lib/x86_64-linux-gnu/libgsl.so.27 --package libgsl-dbg_*.deb 0xfdc4c"},
             {"The backtrace of a job that crashed", "mpiprof symbolize --log slurm-4711.out"}},
        .run = run_symbolize};
}

}  // namespace mpiprof
