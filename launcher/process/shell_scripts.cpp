#include "launcher/process/shell_scripts.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>
#include <map>
#include <regex>

#include "wrappers/message/numbers.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

std::filesystem::path proc_folder(pid_t process) {
    return "/proc/" + std::to_string(process);
}

/// `set` is a line of /proc/PID/status, such as SigCgt.
bool is_in_signal_set(pid_t process, const std::string& set, int signal) {
    const std::string status = file_text(proc_folder(process) / "status");
    const std::size_t line = status.find('\n' + set + ":\t");
    if (line == std::string::npos) return false;
    const auto bits = parse_integer<std::uint64_t>(status.substr(line + set.size() + 3, 16), 16);
    return (bits.value_or(0) >> (signal - 1) & 1) != 0;
}

/// For what /proc does not tell. bash keeps its script open as descriptor 255, and dash as 10.
bool script_has(pid_t shell, const std::string& pattern) {
    constexpr std::size_t longest_line = 1000;  // std::regex needs stack for each letter
    const std::regex outside_comments{"^[^#]*(" + pattern + ')'};
    for (const char* descriptor : {"fd/255", "fd/10"}) {
        const std::filesystem::path file = proc_folder(shell) / descriptor;
        if (std::error_code gone; !std::filesystem::is_regular_file(file, gone)) continue;
        std::ifstream script{file};
        for (std::string line; std::getline(script, line);) {
            if (std::regex_search(line.substr(0, longest_line), outside_comments)) return true;
        }
        break;
    }
    return false;
}

bool script_names_signal(pid_t shell, int signal) {
    const std::map<int, std::string> names{{SIGHUP, "HUP"},   {SIGINT, "INT"},   {SIGQUIT, "QUIT"},
                                           {SIGTERM, "TERM"}, {SIGUSR1, "USR1"}, {SIGUSR2, "USR2"},
                                           {SIGALRM, "ALRM"}, {SIGXCPU, "XCPU"}};
    // bash catches the other signals only for a trap.
    if (!names.contains(signal)) return true;
    return script_has(shell, R"(\b(SIG)?)" + names.at(signal) + R"(\b|\btrap\s.*\s)" +
                                 std::to_string(signal) + R"((\s|;|$))");
}

/// Whether it is a bash with a trap on EXIT, which also runs when a signal kills it.
bool traps_exit(pid_t process) {
    // For that trap bash catches every fatal signal, even one that no script has a use for.
    return is_shell(process) && is_in_signal_set(process, "SigCgt", SIGVTALRM);
}

/// Whether it is a shell whose script has set a trap for this signal.
bool traps_signal(pid_t process, int signal) {
    if (!is_shell(process) || !is_in_signal_set(process, "SigCgt", signal)) return false;
    const bool caught_anyway = signal == SIGINT || traps_exit(process);
    return !caught_anyway || script_names_signal(process, signal);
}

/// Whether its script has a line like `mpirun "$@" &`. A shell runs no trap during a foreground command.
bool runs_job_in_background(pid_t shell) {
    return script_has(shell, R"((\$\{?[@*]|\[@\]).*[^&>|]&(\s|$))");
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

/// Adds the commands of each shell, except for the shells where `stops_here` is true.
template <class Predicate>
std::vector<pid_t> with_commands_unless(std::vector<pid_t> processes, const Predicate& stops_here) {
    for (std::size_t next = 0; next < processes.size(); ++next) {
        if (!is_shell(processes[next]) || stops_here(processes[next])) continue;
        for (const ProcessStatus& child : children_of(processes[next])) processes.push_back(child.pid);
    }
    return processes;
}

}  // namespace

bool is_shell(pid_t process) {
    constexpr std::array shells{"ash",   "bash", "busybox", "csh",  "dash", "ksh",
                                "ksh93", "mksh", "sh",      "tcsh", "zsh"};
    std::error_code gone;
    const std::string name = std::filesystem::read_symlink(proc_folder(process) / "exe", gone).filename();
    return std::ranges::count(shells, name) > 0;
}

bool handles_signal(pid_t process, int signal) {
    return is_in_signal_set(process, "SigCgt", signal) || is_in_signal_set(process, "SigBlk", signal);
}

bool ignores_signal(pid_t process, int signal) {
    return is_in_signal_set(process, "SigIgn", signal);
}

bool forwards_signal(pid_t process, int signal) {
    return traps_signal(process, signal) && runs_job_in_background(process) &&
           script_has(process, R"(\bkill\s)");
}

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
    const std::string line = file_text(proc_folder(process) / "cmdline");
    const auto is_on_line = [&line](const std::string& word) {
        return line.find('\0' + word + '\0') != std::string::npos;
    };
    // Most of them, since a script may change some.
    return !is_shell(process) && 2 * std::ranges::count_if(arguments_, is_on_line) > std::ssize(arguments_);
}

bool ScriptCommands::is_pipe_reader(pid_t process) const {
    const std::filesystem::path input = proc_folder(process) / "fd/0";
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

Subreaper::Subreaper(const std::filesystem::path& program) : is_active_{is_script(program)} {
    if (!is_active_) return;
    for (const ProcessStatus& child : children_of(getpid())) exclude(child.pid);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

Subreaper::~Subreaper() {
    if (is_active_) prctl(PR_SET_CHILD_SUBREAPER, 0);
}

std::vector<pid_t> Subreaper::living() const {
    std::vector<pid_t> orphans;
    if (!is_active_) return orphans;
    for (const ProcessStatus& child : children_of(getpid())) {
        if (std::ranges::count(own_children_, child.pid) > 0) continue;
        if (waitpid(child.pid, nullptr, WNOHANG) == 0 && child.session == getsid(0))
            orphans.push_back(child.pid);
    }
    return orphans;
}

}  // namespace mpiprof
