// Which code refers to which, for the few names that only the instructions can tell.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "resolver/elf/elf_file.hpp"
#include "resolver/symbols/symbol_table.hpp"

namespace mpiprof {

/// The address that glibc's start code passes to __libc_start_main. Nothing for any other start code.
std::optional<ElfAddress> find_main(const ElfFile& code);

/// The nearest of the `functions`, which are sorted, that calls a static function or takes its address.
std::optional<AddressRange> find_user(const ElfFile& code, std::span<const CodeSymbol> functions,
                                      ElfAddress used);

/// With the jumps that leave the function.
std::vector<ElfAddress> calls_in(const ElfFile& code, AddressRange function);

}  // namespace mpiprof
