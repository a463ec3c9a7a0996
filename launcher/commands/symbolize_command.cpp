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
        throw usage_error("symbolize needs to know whose addresses these are",
                          "mpiprof symbolize --obj libfoo.so.3 0x1b8190, or mpiprof symbolize --log job.err");
    }
    return 0;
}

}  // namespace

Command symbolize_command() {
    return {
        .summary = "turn addresses, or the backtraces in a log, into functions and lines",
        .usage = {"mpiprof symbolize [OPTIONS] --obj FILE [ADDRESS...]",
                  "mpiprof symbolize [OPTIONS] --log FILE"},
        .description =
            "Addresses are ELF addresses, as in libfoo.so.3+0x1b8190; without any, they are read from standard "
            "input, one a line. The answer is llvm-symbolizer's: for each frame, innermost first, a line with the "
            "function and a line with file:line:column, then an empty line.",
        .groups = {{"Input and output",
                    {{"obj", "FILE", "the program, library or debug file that the addresses are in", 'e'},
                     {"log", "FILE",
                      "add names to the backtraces of Open MPI and glibc in this text; - is standard input"},
                     {"no-demangle", "", "with --obj, print names as the linker sees them"},
                     {"verbose", "", "with --obj, list each file that was considered, with its verdict"}}},
                   symbol_options()},
        .examples =
            {{"One address", "mpiprof symbolize --obj ./a.out 0x1189"},
             {"A stripped library, with its downloaded debug package",
              "mpiprof symbolize --obj /usr/lib/x86_64-linux-gnu/libgsl.so.27 --package libgsl-dbg_*.deb 0xfdc4c"},
             {"The backtrace of a job that crashed", "mpiprof symbolize --log slurm-4711.out"}},
        .run = run_symbolize};
}

}  // namespace mpiprof
