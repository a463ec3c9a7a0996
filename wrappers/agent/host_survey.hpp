// What a host tells `mpiprof doctor` about itself, as a rank there would find it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "wrappers/rundir/record.hpp"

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

Record survey_record(const HostSurvey& survey);
HostSurvey read_survey(const Record& record);

}  // namespace mpiprof
