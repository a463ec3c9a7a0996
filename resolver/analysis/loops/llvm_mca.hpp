// Has llvm-mca simulate a loop on a model of the processor.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "resolver/analysis/loops/loops.hpp"

namespace mpiprof {

/// The newest on PATH, since an older one lacks the models of newer processors.
std::optional<std::string> find_llvm_mca();

/// `cpu` is one of LLVM's names, or "native". Nothing where llvm-mca refuses the code or the name.
std::optional<CycleEstimate> estimate_cycles(const std::string& llvm_mca, const Loop& loop,
                                             const std::string& cpu);

/// Reads what llvm-mca prints.
std::optional<CycleEstimate> parse_llvm_mca(std::span<const std::string> lines);

}  // namespace mpiprof
