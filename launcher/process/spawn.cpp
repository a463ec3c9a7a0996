#include "launcher/process/spawn.hpp"

#include <boost/version.hpp>
#if BOOST_VERSION >= 108600
#include <boost/process/v1/child.hpp>
#include <boost/process/v1/error.hpp>
#include <boost/process/v1/exe.hpp>
#include <boost/process/v1/extend.hpp>
#else
#include <boost/process/child.hpp>
#include <boost/process/error.hpp>
#include <boost/process/exe.hpp>
#include <boost/process/extend.hpp>
#endif

#include <fcntl.h>
#include <sys/mman.h>

#include <array>
#include <cerrno>

#include "wrappers/message/problem.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {

#if BOOST_VERSION >= 108600
namespace bp = boost::process::v1;
#else
namespace bp = boost::process;
#endif

pid_t spawn(const std::filesystem::path& file, const std::vector<std::string>& words,
            const std::vector<std::string>& variables, const std::function<void()>& prepare) {
    // Boost's own `args` mishandles empty words before 1.82, and replaces the first by the file's path.
    std::vector<char*> argv = exec_array(words);
    std::vector<char*> envp = exec_array(variables);
    const auto before_exec = [&](auto& executor) {
        executor.cmd_line = argv.data();
        executor.env = envp.data();
        prepare();
    };

    std::error_code error;
    bp::child child{bp::exe = file.string(), bp::extend::on_exec_setup = before_exec, error};
    if (error) {
        throw Error{{.what = "cannot start " + file.string() + ": " + error.message(),
                     .remedy = error == std::errc::resource_unavailable_try_again
                                   ? "raise the limit on processes: ulimit -u"
                                   : remedy_for_error(error.value(), "check that it runs without mpiprof")},
                    error == std::errc::no_such_file_or_directory ? exit_status::not_found
                                                                  : exit_status::not_executable};
    }
    child.detach();  // its destructor would send SIGKILL
    return child.id();
}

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
