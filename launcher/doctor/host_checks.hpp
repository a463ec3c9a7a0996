// Judges what the hosts have told about themselves.
#pragma once

#include <span>

#include "launcher/dialects/dialect.hpp"
#include "launcher/doctor/checkup.hpp"
#include "wrappers/agent/host_survey.hpp"

namespace mpiprof {

/// What the launching host expects of the others.
struct Expectation {
    const Dialect* dialect = nullptr;  ///< null where the host was asked without a launcher
    std::string output_folder;         ///< empty where this host cannot write to it
    std::string library_path;
    std::string preload;
};

void check_host(const HostSurvey& survey, const Expectation& expected, Checkup& checkup);

/// Whether the processes of a line would be recorded as different ranks. `answers` are their `rank` messages.
Check check_rank_numbers(std::span<const RecordLine> answers);

}  // namespace mpiprof
