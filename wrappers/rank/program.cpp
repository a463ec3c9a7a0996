#include "wrappers/rank/program.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <termios.h>

#include <tuple>

#include "wrappers/message/words.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

Error exec_failure(const std::string& file, int error) {
    const std::string name = shell_quote(file);
    const bool exists = access(file.c_str(), F_OK) == 0;
    if (error == ENOENT && !exists) {
        return Error{{.what = "cannot find the program " + name,
                      .remedy = "check its path, and that it and the working directory exist on every host"},
                     exit_status::not_found};
    }
    if (error == ENOENT) {
        return Error{{.what = "cannot run " + name + ": its interpreter does not exist",
                      .remedy = "see which one it asks for: file " + name},
                     exit_status::not_found};
    }
    return Error{{.what = "cannot run " + name + ": " + system_message(error),
                  .remedy = error == EACCES ? "if it is a program: chmod +x " + name : "see: file " + name},
                 exit_status::not_executable};
}

/// Runs in the child, and returns only with the reason why the exec failed.
int exec_at_gate(const Launch& launch, const Inheritance& inheritance, int gate) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_PTRACER, getppid());  // strace is a sibling, and Yama allows only ancestors
    const std::vector<char*> arguments = exec_array(launch.command);
    const std::vector<char*> variables = exec_array(launch.environment.entries());
    if (char go = 0; read(gate, &go, 1) != 1) _exit(exit_status::cannot_start);
    if (inheritance.ignores_children) std::signal(SIGCHLD, SIG_IGN);
    sigprocmask(SIG_SETMASK, &inheritance.blocked, nullptr);
    execvpe(launch.file.c_str(), arguments.data(), variables.data());
    return errno;
}

bool comes_from_terminal(const RelayedSignal& relayed) {
    const int number = relayed.number;
    return relayed.code == SI_KERNEL && (number == SIGINT || number == SIGQUIT || number == SIGTSTP ||
                                         number == SIGTTIN || number == SIGTTOU || number == SIGWINCH);
}

}  // namespace

std::filesystem::path locate_executable(const std::string& name, const Environment& environment) {
    if (name.find('/') == std::string::npos) {
        const auto found = find_in_folders(name, environment.get("PATH").value_or("/bin:/usr/bin"));
        if (found) return *found;
        throw Error{{.what = "cannot find the program " + shell_quote(name) + " on PATH",
                     .remedy = "give its path, as in ./" + name + ", or pass PATH to the ranks: --env=PATH"},
                    exit_status::not_found};
    }
    if (is_executable_file(name)) return name;
    throw exec_failure(name, access(name.c_str(), F_OK) == 0 ? EACCES : errno);
}

Placement choose_placement(bool has_launcher) {
    const OwnedDescriptor terminal{open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
    const bool has_terminal = terminal.get() >= 0;
    if (!has_launcher) return has_terminal ? Placement::at_terminal : Placement::alone;
    // srun --pty gives a rank a terminal of its own.
    const bool owns_terminal = has_terminal && tcgetsid(terminal.get()) == getppid();
    return owns_terminal ? Placement::at_terminal : Placement::under_launcher;
}

Program::Program(const Launch& launch, const Inheritance& inheritance, Placement placement)
    : file_{launch.file}, placement_{placement} {
    PipeEnds gate = open_pipe();
    PipeEnds exec_error = open_pipe();
    pid_ = fork();
    if (pid_ < 0) {
        throw Error{{.what = "cannot start the program: " + system_message(errno),
                     .remedy = "raise the limit on processes: ulimit -u"}};
    }
    if (pid_ == 0) {
        gate.writing = {};
        const int error = exec_at_gate(launch, inheritance, gate.reading.get());
        std::ignore = write(exec_error.writing.get(), &error, sizeof error);
        _exit(exit_status::not_executable);
    }
    setpgid(pid_, placement == Placement::at_terminal ? inheritance.group : pid_);
    gate_ = std::move(gate.writing);
    exec_error_ = std::move(exec_error.reading);
}

Program::~Program() {
    if (released_) return;
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
}

void Program::release() {
    std::ignore = write(gate_.get(), "", 1);
    int error = 0;
    if (read(exec_error_.get(), &error, sizeof error) == sizeof error) throw exec_failure(file_, error);
    released_ = true;
}

void Program::relay(const RelayedSignal& relayed) const {
    if (placement_ == Placement::at_terminal && comes_from_terminal(relayed)) return;
    if (relayed.code == SI_QUEUE) {
        sigqueue(pid_, relayed.number, relayed.value);
        return;
    }
    const bool stops_or_continues = relayed.number == SIGSTOP || relayed.number == SIGCONT;
    const bool to_group =
        placement_ == Placement::under_launcher || (placement_ == Placement::alone && stops_or_continues);
    if (!to_group || killpg(pid_, relayed.number) != 0) kill(pid_, relayed.number);
}

}  // namespace mpiprof
