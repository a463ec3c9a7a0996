#include "wrappers/system/processes.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <optional>
#include <thread>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/system/descriptor.hpp"
#include "wrappers/system/process_status.hpp"

namespace mpiprof {
namespace {

bool lives_in_other_group(const std::optional<ProcessStatus>& status) {
    return status && !status->ended && status->group != getpgrp();
}

/// Spares each of a node's hundred ranks a look at its thousands of processes. True where the kernel does not
/// tell.
bool may_have_child_in_other_group() {
    const std::string list = "/proc/self/task/" + std::to_string(getpid()) + "/children";
    if (access(list.c_str(), R_OK) != 0) return true;
    const std::string children = file_text(list);
    const bool found = std::ranges::any_of(split(children, ' '), [](std::string_view word) {
        const auto pid = parse_integer<pid_t>(word);
        return pid && lives_in_other_group(process_status(*pid));
    });
    return found ||
           file_text(list) != children;  // one that has just ended leaves its own children to this one
}

[[noreturn]] void become_assistant(std::span<const std::string> command, const std::filesystem::path& log,
                                   std::span<const int> shared) {
    prctl(PR_SET_PDEATHSIG, SIGINT);
    // A batch system signals every process of a job, and the program may well live on.
    sigset_t deaf;
    sigfillset(&deaf);
    sigdelset(&deaf, SIGINT);
    std::signal(SIGINT, SIG_DFL);
    sigprocmask(SIG_SETMASK, &deaf, nullptr);

    rlimit lockable{};
    getrlimit(RLIMIT_MEMLOCK, &lockable);
    lockable.rlim_cur = lockable.rlim_max;
    setrlimit(RLIMIT_MEMLOCK, &lockable);

    const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    const int output = open(log.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    dup2(nothing, STDIN_FILENO);
    dup2(output >= 0 ? output : nothing, STDOUT_FILENO);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    for (const int descriptor : shared) fcntl(descriptor, F_SETFD, 0);
    execv(command.front().c_str(), exec_array(command).data());
    std::perror(command.front().c_str());
    _exit(exit_status::not_found);
}

}  // namespace

bool wait_until(Deadline deadline, const std::function<bool()>& done) {
    using namespace std::chrono_literals;
    for (auto pause = 2ms; !done(); pause = std::min(pause * 2, 50ms)) {
        if (std::chrono::steady_clock::now() >= deadline) return false;
        std::this_thread::sleep_for(pause);
    }
    return true;
}

std::vector<char*> exec_array(std::span<const std::string> words) {
    std::vector<char*> array;
    for (const std::string& word : words) array.push_back(const_cast<char*>(word.c_str()));
    array.push_back(nullptr);
    return array;
}

std::string file_text(const std::filesystem::path& file) {
    const OwnedDescriptor input{open(file.c_str(), O_RDONLY | O_CLOEXEC)};
    std::string text;
    std::array<char, 4096> block{};
    for (ssize_t size = 0; (size = read(input.get(), block.data(), block.size())) > 0;) {
        text.append(block.data(), static_cast<std::size_t>(size));
    }
    return text;
}

std::filesystem::path own_library_folder() {
    return std::filesystem::canonical("/proc/self/exe").parent_path().parent_path() / "lib" / "mpiprof";
}

bool is_stopped(pid_t process) {
    const std::optional<ProcessStatus> status = process_status(process);
    return status && status->stopped;
}

std::vector<pid_t> descendants_in_other_groups() {
    if (!may_have_child_in_other_group()) return {};
    std::vector<ProcessStatus> candidates = all_processes();
    std::erase_if(candidates, [](const ProcessStatus& status) { return !lives_in_other_group(status); });
    std::vector<pid_t> family{getpid()};
    for (std::size_t parent = 0; parent < family.size(); ++parent) {
        for (const ProcessStatus& candidate : candidates) {
            if (candidate.parent == family[parent]) family.push_back(candidate.pid);
        }
    }
    family.erase(family.begin());
    return family;
}

Assistant::Assistant(std::span<const std::string> command, const std::filesystem::path& log,
                     std::span<const int> shared)
    : pid_{fork()} {
    if (pid_ < 0) {
        throw Error{{.what = "cannot start " + command.front() + ": " + system_message(errno),
                     .remedy = "raise the limit on processes: ulimit -u"}};
    }
    if (pid_ == 0) become_assistant(command, log, shared);
}

Assistant::~Assistant() {
    if (!is_running()) return;
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
}

bool Assistant::is_running() const {
    return waitpid(pid_, nullptr, WNOHANG) == 0;
}

void Assistant::interrupt() const {
    if (is_running()) kill(pid_, SIGINT);
}

}  // namespace mpiprof
