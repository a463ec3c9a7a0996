// The readers of a rank's measured.txt. Each takes the lines of one collector, and adds costs, tallies,
// series or snapshots to the recording. One that meets damage throws MalformedInput, which costs only its own
// part.
#pragma once

#include "resolver/import/recording.hpp"
#include "wrappers/rundir/measured_record.hpp"
#include "wrappers/rundir/rank_record.hpp"

namespace mpiprof {

struct MeasuredSource {
    const Record& record;
    const RankStart& start;
    std::span<const ProcessImage> images;
    bool reads_costs = true;  ///< false where only the tallies of a repetition are needed
};

using MeasuredReader = void(const MeasuredSource& source, Recording& recording);

MeasuredReader read_call_paths;
MeasuredReader read_instances;
MeasuredReader read_probes;
MeasuredReader read_resources;
MeasuredReader read_series;
MeasuredReader read_state;
MeasuredReader read_watch;

/// They run in this order, after the tool's own files were read.
inline constexpr std::array measured_readers{read_series, read_call_paths, read_watch, read_instances,
                                             read_state,  read_resources,  read_probes};

}  // namespace mpiprof
