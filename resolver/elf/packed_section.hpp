// Compressed ELF sections. libelf unpacks them slowly, and before 0.189 knows no zstd.
#pragma once

#include "resolver/elf/elf_file.hpp"

namespace mpiprof {

/// A section with SHF_COMPRESSED. Throws MalformedInput.
SectionBytes unpack_section(Bytes stored, bool is_64_bit);

/// A .zdebug section. Throws MalformedInput.
SectionBytes unpack_gnu_section(Bytes stored);

}  // namespace mpiprof
