// A rank that its launcher has killed finishes its profile afterwards, so its files are whole a little later.
#pragma once

#include <filesystem>
#include <functional>

namespace mpiprof {

/// Asks `done` until it holds, for as long as such a rank may take. Returns its last answer.
bool await_within_grace(const std::function<bool()>& done);

/// Returns when every rank in `run` has recorded its end, or when their grace is over.
void await_rank_ends(const std::filesystem::path& run);

}  // namespace mpiprof
