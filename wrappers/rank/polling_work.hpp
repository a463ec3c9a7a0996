// Tells a loop that only polls from one that computes a little between its polls. To the clock they look
// alike (wrappers/inject/mpi/polling_loop.hpp), but the samples of the second lie in the program's own code.
#pragma once

#include <map>

#include "wrappers/collector/call_paths.hpp"
#include "wrappers/rank/mpi_processes.hpp"

namespace mpiprof {

enum class BetweenPolls { unknown, nothing, work };

class PollingWork {
public:
    explicit PollingWork(CallPaths& paths) : paths_{paths} {}

    /// At each tick, for a thread that is in a polling loop. The ids are the host's.
    BetweenPolls judge(pid_t process, pid_t thread, const OpenMpiCall& loop, Moment now);

private:
    /// The samples of one loop. The older ones count less.
    struct Evidence {
        Moment loop_started;
        Moment last_sample;
        double samples = 0;
        double in_own_code = 0;
    };

    void add(const PathSample& sample, Evidence& evidence) const;
    bool is_in_own_code(const PathSample& sample) const;

    CallPaths& paths_;
    std::map<pid_t, Evidence> threads_;
};

}  // namespace mpiprof
