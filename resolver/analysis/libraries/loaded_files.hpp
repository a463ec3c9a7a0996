// The files that ranks loaded: whose they are, opening the build that ran, and saving it from a rebuild.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "resolver/elf/elf_file.hpp"
#include "resolver/import/loads/libraries.hpp"

namespace mpiprof {

/// Whether the file lies where the distribution installs its own.
bool is_system_file(std::string_view path);

/// Null where neither the run's copy nor the file at the object's path is the build that ran.
std::shared_ptr<const ElfFile> open_loaded_file(const LoadedObject& object);

/// Copies the files that this user could rebuild into RUN/objects, the newest first, so that a later report
/// still finds their names. Returns a warning, without a remedy, where some were not copied.
std::optional<Problem> save_own_objects(const LoadedLibraries& loads, const std::string& run);

}  // namespace mpiprof
