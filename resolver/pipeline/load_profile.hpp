// From run directories or profilers' own files to a profile with names.
#pragma once

#include <string>
#include <vector>

#include "resolver/debuginfo/symbol_search.hpp"
#include "resolver/model/symbols.hpp"
#include "wrappers/message/progress.hpp"

namespace mpiprof {

class RankReading;

struct LoadRequest {
    std::vector<std::string> inputs;
    SymbolSearch search;
    unsigned jobs = 0;
    RankReading* shared_reading = nullptr;  ///< where other processes help

    RankReading& reading() const;
};

/// Imports and symbolizes. A run directory keeps the result, so that it outlives the binaries.
/// Throws an Error where an input cannot be read at all.
ResolvedProfile load_profile(const LoadRequest& request, Progress& progress = Progress::silent());

}  // namespace mpiprof
