// Judges what one host has told about itself.
#pragma once

#include "launcher/doctor/checkup.hpp"
#include "launcher/mpi/dialect.hpp"
#include "wrappers/ship/host_survey.hpp"

namespace mpiprof {

/// What the launching host expects of the others.
struct Expectation {
    const Dialect* dialect = nullptr;  ///< null where the host was asked without a launcher
    std::string output_folder;         ///< empty where this host cannot write to it
    std::string library_path;
    std::string preload;
};

void check_host(const HostSurvey& survey, const Expectation& expected, Checkup& checkup);

}  // namespace mpiprof
