#include "launcher/process/captured_output.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <array>
#include <cerrno>

#include "wrappers/message/problem.hpp"

namespace mpiprof {

CapturedOutput::CapturedOutput(std::function<void(std::string_view)> on_line)
    : on_line_{std::move(on_line)}, file_{memfd_create("mpiprof-output", MFD_CLOEXEC)} {
    if (fcntl(file_.get(), F_SETFL, O_APPEND) != 0) {
        throw Error{{.what = "cannot make a file in memory: " + system_message(errno)}};
    }
}

bool CapturedOutput::read_some() {
    std::array<char, 65536> buffer;
    const ssize_t size = pread(file_.get(), buffer.data(), buffer.size(), position_);
    if (size <= 0) return false;
    position_ += size;
    fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, position_);  // frees what was read

    unfinished_line_.append(buffer.data(), static_cast<std::size_t>(size));
    std::string_view rest = unfinished_line_;
    for (std::size_t end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
        on_line_(rest.substr(0, end));
        rest.remove_prefix(end + 1);
    }
    unfinished_line_.erase(0, unfinished_line_.size() - rest.size());
    return true;
}

void CapturedOutput::finish() {
    while (read_some()) {
    }
    if (!unfinished_line_.empty()) on_line_(std::exchange(unfinished_line_, {}));
}

}  // namespace mpiprof
