// Downloads files by build-id from the servers of DEBUGINFOD_URLS, into the cache that gdb and perf share.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "resolver/debuginfo/source.hpp"
#include "wrappers/message/problem.hpp"

namespace mpiprof {

class DebuginfodServers {
public:
    enum class Artifact { debuginfo, executable };

    /// Null where DEBUGINFOD_URLS names no server. Call it before other threads read the environment.
    static std::unique_ptr<DebuginfodServers> from_environment(Progress& progress);
    ~DebuginfodServers();

    /// Safe from several threads. Servers that failed once are not waited for again.
    Leads fetch(const Wanted& wanted, Artifact artifact);

    /// Why the servers are no longer asked.
    std::optional<Problem> outage() const;

private:
    struct State;
    explicit DebuginfodServers(std::unique_ptr<State> state);
    std::unique_ptr<State> state_;
};

}  // namespace mpiprof
