// Reads the samples in a rank's measured.txt. Those of running threads become the metric cpu-clock. Those of
// blocked threads go to Recording::blocked, for a later reader.
#pragma once

#include "resolver/import/run/measured.hpp"
#include "wrappers/rundir/call_paths_record.hpp"

namespace mpiprof {

/// For any reader whose lines hold places that CallPaths gave to its collector.
class CodePlaces {
public:
    CodePlaces(const MeasuredSource& source, Interner& tables);

    /// None for marks::lost_callers. Throws MalformedInput for a place in no module.
    LocationId locate(CodePlace place);

    /// `places` are innermost first.
    StackId stack(std::span<const CodePlace> places);

private:
    ModuleId identify(const CodeModule& named);

    std::span<const ProcessImage> images_;
    Interner& tables_;
    std::vector<CodeModule> modules_;
    std::vector<ModuleId> ids_;  ///< none until a place lies in the module
};

}  // namespace mpiprof
