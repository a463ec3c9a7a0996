// Turns the probes in a rank's measured.txt into tallies.
#include "resolver/import/recorded_loads.hpp"
#include "resolver/import/run/measured.hpp"
#include "resolver/import/run/patch_kinds.hpp"

namespace mpiprof {

void read_probes(const MeasuredSource& source, Recording& recording) {
    const std::optional<std::vector<ProbeLine>> probes = parse_probe_lines(source.record);
    if (!probes) throw MalformedInput{"its probes cannot be read"};
    CallSites sites{source.images, recording.tables};
    std::uint32_t place = 0;
    for (const auto& [function, callers] : *probes) {
        add_tally(recording.rank, probe_tallies, function);
        for (const auto& [pid, return_address, calls, wall_ns] : callers)
            add_tally(recording.rank, probe_caller_tallies,
                      {place, sites.locate(pid, ReturnAddress{return_address}), calls, wall_ns});
        ++place;
    }
}

}  // namespace mpiprof
