#include "launcher/process/script_family.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "wrappers/message/numbers.hpp"
#include "wrappers/system/process_status.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

std::string proc_file(pid_t process, const char* name) {
    return "/proc/" + std::to_string(process) + '/' + name;
}

/// By its file: a process that runs a script has the script's name.
bool is_shell(pid_t process) {
    constexpr std::array shells{"ash",   "bash", "busybox", "csh",  "dash", "ksh",
                                "ksh93", "mksh", "sh",      "tcsh", "zsh"};
    std::error_code gone;
    const std::string name = std::filesystem::read_symlink(proc_file(process, "exe"), gone).filename();
    return std::ranges::count(shells, name) > 0;
}

/// `set` is a line of /proc/PID/status, such as SigCgt.
bool is_in_signal_set(pid_t process, const std::string& set, int signal) {
    const std::string status = file_text(proc_file(process, "status"));
    const std::size_t line = status.find('\n' + set + ":\t");
    if (line == std::string::npos) return false;
    const auto bits = parse_integer<std::uint64_t>(status.substr(line + set.size() + 3, 16), 16);
    return (bits.value_or(0) >> (signal - 1) & 1) != 0;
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

}  // namespace

std::vector<pid_t> with_their_commands(std::vector<pid_t> processes) {
    for (std::size_t next = 0; next < processes.size(); ++next) {
        if (!is_shell(processes[next])) continue;
        for (const ProcessStatus& child : children_of(processes[next])) processes.push_back(child.pid);
    }
    return processes;
}

std::vector<pid_t> able_to_answer(std::vector<pid_t> processes, int signal) {
    // A script that traps the signal usually waits for a `sleep`, so the handlers decide first.
    drop_unless_all(processes, [signal](pid_t process) {
        return !is_in_signal_set(process, "SigCgt", signal) && !is_in_signal_set(process, "SigBlk", signal);
    });
    drop_unless_all(processes, is_shell);
    return processes;
}

bool ignores_signal(pid_t process, int signal) {
    return is_in_signal_set(process, "SigIgn", signal);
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
