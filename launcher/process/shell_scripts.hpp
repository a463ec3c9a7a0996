// Which processes must get a signal when the launcher is a shell script, as Intel MPI's mpirun and many
// sites' wrappers are.
//
// Without a trap, a shell passes no signal on to the command that it waits for. It dies, and the real
// launcher runs on. With a trap it may well pass it on, and a launcher that gets it twice kills its ranks at
// once.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

namespace mpiprof {

/// By its file: a process that runs a script has the script's name.
bool is_shell(pid_t process);

/// Whether it catches the signal, or blocks it in order to wait for it.
bool handles_signal(pid_t process, int signal);

bool ignores_signal(pid_t process, int signal);

/// Whether it seems to be a script with a line like `mpirun "$@" &`, and a trap that sends the job a signal.
bool forwards_signal(pid_t process, int signal);

/// `processes`, and for each shell among them the commands that it runs, through any further shells.
std::vector<pid_t> with_their_commands(std::vector<pid_t> processes);

/// Those among them that a request such as SIGUSR1 is meant for. It would kill a shell with no trap, or a
/// `tee`.
std::vector<pid_t> recipients_of_request(std::vector<pid_t> processes, int signal);

/// Which shells get an interrupt alone, to pass it on themselves.
enum class LeftTo { any_trap, traps_that_run_at_once };

/// Tells the real launcher from a script's other commands: it has the arguments that the script was given.
class ScriptCommands {
public:
    /// `words` is the script's command line.
    explicit ScriptCommands(const std::vector<std::string>& words);

    bool is_launcher(pid_t process) const;

    /// Such as `tee`. It ends by itself when it has written the job's last output.
    bool is_pipe_reader(pid_t process) const;

    /// Those among `processes` and their commands that must get the signal for the job to end.
    std::vector<pid_t> recipients_of_interrupt(std::vector<pid_t> processes, int signal,
                                               LeftTo left_to) const;

private:
    std::vector<std::string> arguments_;
    std::filesystem::path own_input_;  ///< which the script inherits, and which may be a pipe too
};

/// While it lives, what a script leaves behind becomes this process's child. It does nothing for a binary.
class Subreaper {
public:
    /// Before `program` is started.
    explicit Subreaper(const std::filesystem::path& program);
    Subreaper(const Subreaper&) = delete;
    Subreaper& operator=(const Subreaper&) = delete;
    ~Subreaper();

    /// For a child that this process has started itself.
    void exclude(pid_t child) { own_children_.push_back(child); }

    /// Reaps those that have ended, and returns the rest. Daemons, with a session of their own, do not count.
    std::vector<pid_t> living() const;

private:
    bool is_active_;
    std::vector<pid_t> own_children_;
};

}  // namespace mpiprof
