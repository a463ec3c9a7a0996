// The processes that stand for a child which is a script, as Intel MPI's mpirun and many sites' wrappers are.
//
// A shell passes no signal on to the command that it waits for. It dies, and the real launcher runs on.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <vector>

namespace mpiprof {

/// `processes`, and for each shell among them the commands that it runs, through any further shells.
std::vector<pid_t> with_their_commands(std::vector<pid_t> processes);

/// Those among them that a request such as SIGUSR1 is meant for. It would kill a shell, or a `tee`.
std::vector<pid_t> able_to_answer(std::vector<pid_t> processes, int signal);

bool ignores_signal(pid_t process, int signal);

/// While it lives, what a script leaves behind becomes this process's child. It does nothing for a binary.
class Orphanage {
public:
    /// Before `program` is started.
    explicit Orphanage(const std::filesystem::path& program);
    Orphanage(const Orphanage&) = delete;
    Orphanage& operator=(const Orphanage&) = delete;
    ~Orphanage();

    /// For a child that this process has started itself.
    void exclude(pid_t child) { own_children_.push_back(child); }

    /// Reaps those that have ended, and returns the rest. Daemons, with a session of their own, do not count.
    std::vector<pid_t> living() const;

private:
    bool is_open_;
    std::vector<pid_t> own_children_;
};

}  // namespace mpiprof
