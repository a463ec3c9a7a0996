// What a host tells `mpiprof doctor` about itself, as a rank there would find it. The survey really runs each
// profiler, and changes no setting.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "wrappers/agent/protocol.hpp"
#include "wrappers/rundir/rank_identity.hpp"

namespace mpiprof {

struct ToolTrial {
    std::string tool;
    std::optional<Problem> failure;
};

struct NeededLibrary {
    std::string program;
    std::string name;
    std::string path;  ///< with links resolved; empty where the loader finds none
};

struct HostSurvey {
    std::string host;
    bool shares_output = false;
    std::vector<std::string> interfaces;     ///< see RankStart
    std::vector<std::string> pmi_libraries;  ///< those that the program's MPI can load later, as Intel's does
    std::vector<ToolTrial> trials;
    std::optional<int> perf_event_paranoid;
    std::optional<std::uint64_t> locked_memory;  ///< in bytes; nothing where it has no limit
    bool hardware_counters = false;
    std::string library_path;  ///< as the launcher and the remote shell leave it
    std::string preload;
    std::vector<std::string> missing_programs;
    std::vector<NeededLibrary> libraries;
};

/// From the field of a `survey` message.
HostSurvey read_survey(const Record& record);

/// The agent's side: once on each host, and once in each process.
void survey_host(const Record& request, Reply& reply);
void survey_rank(const RankIdentity& identity, Reply& reply);

}  // namespace mpiprof
