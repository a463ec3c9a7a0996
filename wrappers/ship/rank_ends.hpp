// A rank that its launcher has killed finishes its profile afterwards, so its files are whole a little later.
#pragma once

#include <filesystem>

namespace mpiprof {

/// Returns when every rank in `run` has recorded its end, or when their grace is over.
void await_rank_ends(const std::filesystem::path& run);

}  // namespace mpiprof
