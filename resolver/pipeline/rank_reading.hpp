// The steps of a report that visit the files of every rank. They take most of the time of a large job's
// report, and mpiprof-merge spreads them over a cluster.
#pragma once

#include "resolver/import/inputs.hpp"
#include "resolver/import/loads/census.hpp"
#include "resolver/pipeline/run_cache.hpp"
#include "resolver/symbols/module_store.hpp"

namespace mpiprof {

class RankReading {
public:
    virtual ~RankReading() = default;

    virtual RunFingerprint fingerprint(const std::string& run, unsigned jobs) = 0;
    virtual Profile profile(const Inputs& inputs, ModuleStore& modules, unsigned jobs) = 0;
    virtual LibraryCensus census(const std::string& run, unsigned jobs) = 0;

    /// By the threads of this process.
    static RankReading& alone();
};

}  // namespace mpiprof
