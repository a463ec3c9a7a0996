// Tests a file that nothing identifies against the profile's stacks: callers must stand behind its calls.
#pragma once

#include <optional>

#include "resolver/symbols/module_naming.hpp"

namespace mpiprof {

/// What is left of unverified `files` where most of the module's return addresses follow no call in them:
/// the trail, with the reason, and a warning.
std::optional<ModuleFiles> refuse_by_stacks(const NamingTask& task, const ModuleFiles& files);

}  // namespace mpiprof
