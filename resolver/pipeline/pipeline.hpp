// The way from the user's inputs to measurements with names, which is all that the analyses need:
//
//     ModuleStore modules{search};
//     const Measurements measured = import_inputs(inputs, modules);
//     const Symbols symbols = symbolize(measured, modules);
//
// Two things hide behind these calls. A run directory keeps the result in its cache, so that it outlives the
// binaries (run_cache.hpp). And mpiprof-merge spreads the reading over many processes (rank_reading.hpp).
#pragma once

#include <string>
#include <vector>

#include "resolver/model/measurements.hpp"
#include "resolver/model/symbols.hpp"
#include "resolver/pipeline/rank_reading.hpp"

namespace mpiprof {

/// Reads run directories or profilers' own files. `modules` serves for unwinding stacks.
/// Throws an Error where an input cannot be read at all.
Measurements import_inputs(const std::vector<std::string>& inputs, ModuleStore& modules, unsigned jobs = 0,
                           RankReading& reading = RankReading::alone());

/// Names the code. For a run, each module gets the better of the names found now and those in the cache, and
/// the cache is brought up to date.
Symbols symbolize(const Measurements& measured, ModuleStore& modules, unsigned jobs = 0);

struct LoadRequest {
    std::vector<std::string> inputs;
    SymbolSearch search;
    unsigned jobs = 0;
    RankReading* shared_reading = &RankReading::alone();
};

/// Both steps, for callers that need only the profile.
ResolvedProfile load_profile(const LoadRequest& request, Progress& progress = Progress::silent());

}  // namespace mpiprof
