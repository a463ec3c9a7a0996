// What /proc tells of other processes.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace mpiprof {

struct ProcessStatus {
    pid_t pid;
    std::string name;  ///< as ps shows it: at most 15 letters
    bool stopped;
    bool ended;
    pid_t parent;
    pid_t group;
    pid_t session;
};

/// Nothing where the process is gone, or hidden from this user.
std::optional<ProcessStatus> process_status(pid_t pid);

std::vector<ProcessStatus> all_processes();

}  // namespace mpiprof
