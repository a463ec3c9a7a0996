#include "wrappers/system/processes.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <optional>
#include <thread>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/system/descriptor.hpp"

namespace mpiprof {
namespace {

bool lives_in_other_group(const std::optional<ProcessStatus>& status) {
    return status && !status->ended && status->group != getpgrp();
}

/// Without this, each of a node's hundred ranks would look at its thousands of processes. True where the
/// kernel does not list the children.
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
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGINT);
    std::signal(SIGINT, SIG_DFL);
    sigprocmask(SIG_SETMASK, &blocked, nullptr);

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

std::optional<std::int64_t> number_after(std::string_view key, std::string_view text, int base) {
    std::size_t start = text.find(key);
    while (start != std::string_view::npos && start != 0 && text[start - 1] != '\n')
        start = text.find(key, start + 1);
    if (start == std::string_view::npos) return std::nullopt;
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t", start + key.size())));
    return parse_integer<std::int64_t>(text.substr(0, text.find_first_of(" \n")), base);
}

std::filesystem::path own_library_folder() {
    return std::filesystem::canonical("/proc/self/exe").parent_path().parent_path() / "lib" / "mpiprof";
}

std::optional<std::int64_t> cpu_time_ns(pid_t process) {
    clockid_t clock{};
    timespec time{};
    if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &time) != 0) return std::nullopt;
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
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

bool is_executable_file(const std::filesystem::path& file) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(file, ignored) && access(file.c_str(), X_OK) == 0;
}

std::optional<std::filesystem::path> find_in_folders(const std::string& name, std::string_view folders) {
    if (name.find('/') != std::string::npos) {
        return is_executable_file(name) ? std::optional<std::filesystem::path>{name} : std::nullopt;
    }
    for (const std::string_view folder : split(folders, ':')) {
        std::filesystem::path file = std::filesystem::path{folder.empty() ? "." : folder} / name;
        if (is_executable_file(file)) return file;
    }
    return std::nullopt;
}

std::optional<std::filesystem::path> find_on_path(const std::string& name) {
    const char* const path = std::getenv("PATH");
    return find_in_folders(name, path != nullptr ? path : "/bin:/usr/bin");
}

std::optional<ProcessStatus> process_status(pid_t pid) {
    const std::string line = file_text("/proc/" + std::to_string(pid) + "/stat");
    const std::size_t name_start = line.find('(') + 1;
    const std::size_t name_end = line.rfind(") ");
    if (name_end == std::string::npos) return std::nullopt;
    const std::vector<std::string_view> fields = split(std::string_view{line}.substr(name_end + 2), ' ');
    constexpr std::size_t thread_count = 17;
    if (fields.size() <= thread_count) return std::nullopt;
    return ProcessStatus{.pid = pid,
                         .name = line.substr(name_start, name_end - name_start),
                         .stopped = fields[0] == "T",
                         .ended = fields[0] == "Z" && fields[thread_count] == "1",
                         .parent = parse_integer<pid_t>(fields[1]).value_or(0),
                         .group = parse_integer<pid_t>(fields[2]).value_or(0),
                         .session = parse_integer<pid_t>(fields[3]).value_or(0)};
}

std::vector<ProcessStatus> all_processes() {
    std::vector<ProcessStatus> processes;
    std::error_code no_proc;
    for (const auto& entry : std::filesystem::directory_iterator{"/proc", no_proc}) {
        const auto pid = parse_integer<pid_t>(entry.path().filename().native());
        if (auto status = pid ? process_status(*pid) : std::nullopt) processes.push_back(std::move(*status));
    }
    return processes;
}

}  // namespace mpiprof
