#include "launcher/process/shell_traps.hpp"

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

bool traps_signal(pid_t process, int signal) {
    if (!is_shell(process) || !is_in_signal_set(process, "SigCgt", signal)) return false;
    const bool caught_anyway = signal == SIGINT || traps_exit(process);
    return !caught_anyway || script_names_signal(process, signal);
}

bool traps_exit(pid_t process) {
    // For that trap bash catches every fatal signal, even one that no script has a use for.
    return is_shell(process) && is_in_signal_set(process, "SigCgt", SIGVTALRM);
}

bool runs_job_in_background(pid_t shell) {
    return script_has(shell, R"((\$\{?[@*]|\[@\]).*[^&>|]&(\s|$))");
}

bool forwards_signal(pid_t process, int signal) {
    return traps_signal(process, signal) && runs_job_in_background(process) &&
           script_has(process, R"(\bkill\s)");
}

}  // namespace mpiprof
