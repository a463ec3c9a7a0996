// Reads how a rank ended, and turns the stack of its crash into locations.
#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "resolver/import/interner.hpp"
#include "resolver/model/fate.hpp"
#include "wrappers/rundir/process_record.hpp"
#include "wrappers/rundir/rank_record.hpp"

namespace mpiprof {

Fate read_fate(const std::filesystem::path& rank_folder, const std::optional<RankEnd>& end,
               std::span<const ProcessImage> images, Interner& tables,
               std::vector<Problem>* damage = nullptr);

}  // namespace mpiprof
