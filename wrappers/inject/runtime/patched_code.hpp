// The memory that holds the new code of patches. It has no call-frame information, so a thread that stands in
// a probe's code is taken to stand at the instruction which was moved there.
#pragma once

#include <cstddef>
#include <cstdint>

#include "wrappers/unwind/thread_state.hpp"

namespace mpiprof {

/// That of one module. The probes come first.
struct PatchArea {
    Word begin = 0;
    std::size_t probes = 0;
    Word bias = 0;                   ///< of the module
    std::uint32_t first_number = 0;  ///< of its patches
};

/// Only while the loader's lock is held. False where the table is full.
bool add_patch_area(const PatchArea& area);

/// A library that is loaded again mostly comes back to its old place. 0 where there is no such area.
Word earlier_patch_area(Word bias, std::uint32_t first_number);

/// Any other address stays as it is.
Word before_patching(Word instruction);

}  // namespace mpiprof
