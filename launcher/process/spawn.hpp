// Starts a child, and captures its output. The only user of Boost.Process.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "wrappers/system/descriptor.hpp"

namespace mpiprof {

/// `words` start with the name that the child sees as its own. `prepare` runs in the child, before the exec.
/// The caller reaps the child. Throws an Error with status 126 or 127.
pid_t spawn(const std::filesystem::path& file, const std::vector<std::string>& words,
            const std::vector<std::string>& variables, const std::function<void()>& prepare);

/// Reads a child's output line by line, through a file in memory. A pipe would not work: when Open MPI ends,
/// it drops whatever a pipe has not taken yet.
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
