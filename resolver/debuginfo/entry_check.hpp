// Holds a file's functions against those that a callgrind profile places at addresses.
#pragma once

#include <span>
#include <string>

#include "resolver/elf/elf_file.hpp"
#include "resolver/model/module.hpp"

namespace mpiprof {

struct EntryCheck {
    std::size_t confirmed = 0;  ///< entries at which the file has a function of the same name
    std::string contradiction;  ///< empty where the file may be the one that ran
};

EntryCheck check_entries(const ElfFile& file, std::span<const KnownEntry> entries);

}  // namespace mpiprof
