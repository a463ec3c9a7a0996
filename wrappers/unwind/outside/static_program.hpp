// The linker gives a static program no .eh_frame_hdr, and so nothing in its memory leads to its call-frame
// information. The section headers in its file do.
#pragma once

#include <map>
#include <string>

#include "wrappers/unwind/loaded_code.hpp"

namespace mpiprof {

/// The address of each frame description, by that of its function. Empty where `file` is not that code.
std::map<Word, Word> index_descriptions(const std::string& file, const LoadedCode& code,
                                        const ThreadMemory& memory);

}  // namespace mpiprof
