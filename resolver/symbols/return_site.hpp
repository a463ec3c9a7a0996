// Tests a file that has no recorded identity against return addresses: each must lie just behind a call.
#pragma once

#include <optional>

#include "resolver/elf/elf_file.hpp"
#include "resolver/symbols/module_naming.hpp"

namespace mpiprof {

enum class ReturnSite {
    call,           ///< the bytes before it can be a call
    signal_return,  ///< a signal handler returns here; the next frame is the interrupted instruction
    other,
    unknown,  ///< the file is for another processor than x86-64 and AArch64
};

ReturnSite return_site(const ElfFile& code, ElfAddress address);

/// What is left of unverified `files` where most of the module's return addresses follow no call in them:
/// the list of candidates, with the reason, and a warning.
std::optional<ModuleFiles> refuse_by_stacks(const NamingTask& task, const ModuleFiles& files);

}  // namespace mpiprof
