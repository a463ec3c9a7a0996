// callgrind lists some fifty instructions for each function. Where only functions matter, the importer joins
// them by outlines that are quick to get but unproven, and the names then show whether that was right.
#pragma once

#include <memory>

#include "resolver/elf/opened_files.hpp"
#include "resolver/model/outliner.hpp"

namespace mpiprof {

/// By the call-frame information of whatever file lies at a module's path.
std::unique_ptr<Outliner> make_frame_outliner(OpenedFiles& files);

}  // namespace mpiprof
