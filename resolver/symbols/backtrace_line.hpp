// One frame as glibc's backtrace_symbols() prints it, which is also how Open MPI reports a crash:
//   [node1:4711] [ 2] /usr/lib/libfoo.so.3(+0x1b8190)[0x7f3a5c1b8190]
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace mpiprof {

struct BacktraceLine {
    std::string_view process;  ///< what stands before the frame and its number: "[node1:4711]"
    std::string_view path;
    std::string_view symbol;  ///< the exported symbol that `offset` counts from; else it is an ELF address
    std::uint64_t offset = 0;
    std::uint64_t runtime_address = 0;
    std::size_t end = 0;  ///< the place in the line behind the frame
};

std::optional<BacktraceLine> parse_backtrace_line(std::string_view line);

}  // namespace mpiprof
