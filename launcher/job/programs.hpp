// Finds a section's program as its launcher would, so that a slip is caught before any rank starts.
#pragma once

#include <filesystem>
#include <optional>

#include "launcher/dialects/launch_line.hpp"
#include "wrappers/message/problem.hpp"

namespace mpiprof {

/// The program's file on this host. Where the launcher would find it but a shell would not, as `a.out`
/// in the working directory, the section gets its path, since it is mpiprof-rank that starts it now.
std::optional<std::filesystem::path> locate_program(const LaunchLine& line, LineSection& section);

/// Why locate_program found nothing, with a shell's status.
Error missing_program(const LaunchLine& line, const LineSection& section);

}  // namespace mpiprof
