// Lines without functions and inlined calls. That spares .debug_info, which is most of a debug file and of
// the time to unpack it.
#pragma once

#include <deque>
#include <span>
#include <string>

#include "resolver/elf/debug_info.hpp"

namespace mpiprof {

class LineTables {
public:
    explicit LineTables(std::shared_ptr<const ElfFile> file) : file_{std::move(file)} {}

    /// As DebugInfo::look_up, with one frame at most. Before DWARF 5, paths lack the compiler's directory.
    /// Throws MalformedInput for tables that are damaged, or cannot be read by themselves.
    std::vector<SourceStack> look_up(std::span<const ElfAddress> addresses);

private:
    std::shared_ptr<const ElfFile> file_;
    std::deque<std::string> paths_;
};

}  // namespace mpiprof
