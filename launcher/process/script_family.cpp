#include "launcher/process/script_family.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "launcher/process/shell_traps.hpp"
#include "wrappers/system/process_status.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

std::string proc_file(pid_t process, const char* name) {
    return "/proc/" + std::to_string(process) + '/' + name;
}

/// Keeps all where none would be left.
template <class Predicate>
void drop_unless_all(std::vector<pid_t>& processes, const Predicate& is_unwanted) {
    if (!std::ranges::all_of(processes, is_unwanted)) std::erase_if(processes, is_unwanted);
}

std::vector<ProcessStatus> children_of(pid_t parent) {
    std::vector<ProcessStatus> children = all_processes();
    std::erase_if(children, [parent](const ProcessStatus& process) { return process.parent != parent; });
    return children;
}

bool is_script(const std::filesystem::path& program) {
    std::ifstream file{program};
    return file.get() == '#' && file.get() == '!';
}

/// Adds the commands of each shell, but of those that `answers_alone`.
template <class Predicate>
std::vector<pid_t> with_commands_unless(std::vector<pid_t> processes, const Predicate& answers_alone) {
    for (std::size_t next = 0; next < processes.size(); ++next) {
        if (!is_shell(processes[next]) || answers_alone(processes[next])) continue;
        for (const ProcessStatus& child : children_of(processes[next])) processes.push_back(child.pid);
    }
    return processes;
}

}  // namespace

std::vector<pid_t> with_their_commands(std::vector<pid_t> processes) {
    return with_commands_unless(std::move(processes), [](pid_t) { return false; });
}

std::vector<pid_t> recipients_of_request(std::vector<pid_t> processes, int signal) {
    const auto traps = [signal](pid_t process) { return traps_signal(process, signal); };
    processes = with_commands_unless(std::move(processes), traps);
    drop_unless_all(processes, [&](pid_t process) { return is_shell(process) && !traps(process); });
    drop_unless_all(processes, [signal](pid_t process) { return !handles_signal(process, signal); });
    return processes;
}

ScriptCommands::ScriptCommands(const std::vector<std::string>& words)
    : arguments_{words.begin() + 1, words.end()} {
    std::error_code closed;
    own_input_ = std::filesystem::read_symlink("/proc/self/fd/0", closed);
}

bool ScriptCommands::is_launcher(pid_t process) const {
    const std::string line = file_text(proc_file(process, "cmdline"));
    const auto is_on_line = [&line](const std::string& word) {
        return line.find('\0' + word + '\0') != std::string::npos;
    };
    // Most of them, since a script may change some.
    return !is_shell(process) && 2 * std::ranges::count_if(arguments_, is_on_line) > std::ssize(arguments_);
}

bool ScriptCommands::is_pipe_reader(pid_t process) const {
    const std::string input = proc_file(process, "fd/0");
    std::error_code gone;
    return std::filesystem::is_fifo(input, gone) &&
           std::filesystem::read_symlink(input, gone) != own_input_ && !is_launcher(process);
}

std::vector<pid_t> ScriptCommands::recipients_of_interrupt(std::vector<pid_t> processes, int signal,
                                                           LeftTo left_to) const {
    processes = with_commands_unless(std::move(processes), [&](pid_t shell) {
        if (left_to == LeftTo::any_trap) return traps_signal(shell, signal) || traps_exit(shell);
        return traps_signal(shell, signal) && runs_job_in_background(shell);
    });
    std::erase_if(processes, [this](pid_t process) { return is_pipe_reader(process); });
    return processes;
}

Orphanage::Orphanage(const std::filesystem::path& program) : is_open_{is_script(program)} {
    if (!is_open_) return;
    for (const ProcessStatus& child : children_of(getpid())) exclude(child.pid);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

Orphanage::~Orphanage() {
    if (is_open_) prctl(PR_SET_CHILD_SUBREAPER, 0);
}

std::vector<pid_t> Orphanage::living() const {
    std::vector<pid_t> orphans;
    if (!is_open_) return orphans;
    for (const ProcessStatus& child : children_of(getpid())) {
        if (std::ranges::count(own_children_, child.pid) > 0) continue;
        if (waitpid(child.pid, nullptr, WNOHANG) == 0 && child.session == getsid(0))
            orphans.push_back(child.pid);
    }
    return orphans;
}

}  // namespace mpiprof
