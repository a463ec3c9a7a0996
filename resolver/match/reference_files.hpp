// Finds and opens the files that may be another build of a stripped one.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "resolver/elf/elf_file.hpp"
#include "resolver/match/image.hpp"

namespace mpiprof::matching {

bool is_archive(Bytes bytes);

/// The object files of an archive, in its order. Throws MalformedInput, or an Error that names `path`.
std::vector<std::shared_ptr<const ElfFile>> archive_objects(Bytes archive, const std::string& path);

/// libfoo.a in the folder of libfoo.so.3, or the archives that it lists where it is a linker script.
std::vector<std::string> archives_beside(const ElfFile& library);

/// An archive, an object file or a linked file. Throws MalformedInput or an Error with the reason against it.
Image open_reference(const std::string& path, Architecture architecture);

}  // namespace mpiprof::matching
