// The single checks of `mpiprof doctor`.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "launcher/dialects/dialect.hpp"
#include "launcher/doctor/doctor.hpp"
#include "wrappers/agent/survey.hpp"
#include "wrappers/message/problem.hpp"

namespace mpiprof {

/// What the launching host expects of the others.
struct Expectation {
    const Dialect* dialect = nullptr;  ///< null where the host was asked without a launcher
    std::string output_folder;         ///< empty where this host cannot write to it
    std::string library_path;
    std::string preload;
};

/// Judges what a host has reported about itself.
void check_host(const HostSurvey& survey, const Expectation& expected, Checkup& checkup);

/// Whether the processes of a line would be recorded as different ranks. `answers` are their `rank` messages.
Check check_rank_numbers(std::span<const RecordLine> answers);

/// Runs the command again, silently, with the crash recorder inside it and its children.
/// Names the library, function and instruction of the first crash; nothing where none was recorded.
std::optional<Problem> explain_crash(const std::vector<std::string>& command);

}  // namespace mpiprof
