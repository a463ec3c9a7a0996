// The whole way from a summary to its hottest loops with their estimates.
#pragma once

#include "resolver/analysis/loops/loops.hpp"
#include "resolver/debuginfo/symbol_search.hpp"

namespace mpiprof {

struct LoopRequest {
    SymbolSearch search;
    std::size_t most = 5;            ///< 0 for all
    std::optional<std::string> cpu;  ///< LLVM's name; by default this machine's
};

struct HotLoops {
    std::vector<Loop> loops;
    std::vector<Problem> warnings;
};

/// `summary` must charge physical functions.
HotLoops analyse_loops(const ResolvedProfile& resolved, const Summary& summary, const LoopRequest& request);

}  // namespace mpiprof
