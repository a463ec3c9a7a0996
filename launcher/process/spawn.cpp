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
                     .remedy = "check that it runs by itself"},
                    error == std::errc::no_such_file_or_directory ? exit_status::not_found
                                                                  : exit_status::not_executable};
    }
    child.detach();  // its destructor would send SIGKILL
    return child.id();
}

}  // namespace mpiprof
