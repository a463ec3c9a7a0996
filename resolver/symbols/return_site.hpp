// What the code around an address says of it as a place to return to.
#pragma once

#include "resolver/elf/elf_file.hpp"

namespace mpiprof {

enum class ReturnSite {
    call,           ///< the bytes before it can be a call
    signal_return,  ///< a signal handler returns here; the next frame is the interrupted instruction
    other,
    unknown,  ///< the file is for another processor than x86-64 and AArch64
};

ReturnSite return_site(const ElfFile& code, ElfAddress address);

}  // namespace mpiprof
