// Takes a child's output, line by line, through a file in memory.
//
// A pipe will not do: when Open MPI ends, it drops whatever a pipe has not taken yet.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <string_view>

#include "wrappers/system/descriptor.hpp"

namespace mpiprof {

class CapturedOutput {
public:
    explicit CapturedOutput(std::function<void(std::string_view)> on_line);

    /// For the child to write to. It closes on exec.
    int descriptor() const { return file_.get(); }

    /// Passes on some of the lines that have come. False where nothing was new.
    bool read_some();

    /// Passes on the rest, with a last line that lacks its newline.
    void finish();

private:
    std::function<void(std::string_view)> on_line_;
    OwnedDescriptor file_;
    off_t position_ = 0;
    std::string unfinished_line_;
};

}  // namespace mpiprof
