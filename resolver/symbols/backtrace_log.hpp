// Adds functions and lines to the backtraces in a job's output.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "resolver/symbols/module_store.hpp"

namespace mpiprof {

/// One frame as glibc's backtrace_symbols() prints it, which is also how Open MPI reports a crash:
///   [node1:4711] [ 2] /usr/lib/libfoo.so.3(+0x1b8190)[0x7f3a5c1b8190]
struct BacktraceLine {
    std::string_view process;  ///< the text before the frame and its number: "[node1:4711]"
    std::string_view path;
    std::string_view symbol;  ///< the exported symbol that `offset` counts from; else it is an ELF address
    std::uint64_t offset = 0;
    std::uint64_t runtime_address = 0;
    std::size_t end = 0;  ///< the place in the line behind the frame
};

std::optional<BacktraceLine> parse_backtrace_line(std::string_view line);

struct RewrittenLog {
    std::string text;  ///< every byte of the log, with names behind the frames
    std::vector<Problem> warnings;
};

/// A log holds no build-ids. A file is refused if it is younger than `written_ns`, or contradicts a frame.
RewrittenLog rewrite_backtraces(std::string_view log, std::optional<std::int64_t> written_ns,
                                ModuleStore& modules);

}  // namespace mpiprof
