#include "resolver/import/run/instance_tallies.hpp"

#include "resolver/import/recorded_loads.hpp"
#include "resolver/import/run/call_paths_lines.hpp"

namespace mpiprof {
namespace {

void add_instance_sites(const std::vector<InstanceSite>& sites, const MeasuredSource& source,
                        Recording& recording) {
    CallSites places{source.images, recording.tables};
    for (const auto& [pid, function, return_address] : sites)
        add_tally(recording.rank, instance_site_tallies,
                  {function, places.locate(pid, ReturnAddress{return_address})});
}

}  // namespace

void read_instances(const MeasuredSource& source, Recording& recording) {
    if (!source.reads_costs) return;
    std::optional<InstanceLines> lines = parse_instance_lines(source.record);
    if (!lines) throw MalformedInput{"its instances of MPI calls cannot be read"};
    if (lines->sample.instances.empty()) return;
    // The job may be larger than MPI_COMM_WORLD, by which the rank has thinned them.
    thin_instances(lines->sample, source.start.size.value_or(1));
    shorten_steps(lines->sample, source.start.size.value_or(1));
    drop_unused_paths(*lines);

    CodePlaces places{source, recording.tables};
    for (const auto& [caller, place] : std::span{lines->paths}.subspan(1))
        add_tally(recording.rank, instance_path_tallies, {caller, places.locate(place)});
    add_instance_sites(lines->sites, source, recording);
    add_tally(recording.rank, instance_tallies, lines->sample);
}

}  // namespace mpiprof
