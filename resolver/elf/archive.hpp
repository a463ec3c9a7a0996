// Static archives.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "resolver/elf/elf_file.hpp"

namespace mpiprof {

bool is_archive(Bytes bytes);

/// The object files of an archive, in its order. Throws MalformedInput, or an Error that names `path`.
std::vector<std::shared_ptr<const ElfFile>> archive_objects(Bytes archive, const std::string& path);

}  // namespace mpiprof
