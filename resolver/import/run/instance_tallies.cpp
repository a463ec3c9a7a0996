#include "resolver/import/run/instance_tallies.hpp"

#include <map>

#include "resolver/import/recorded_loads.hpp"
#include "resolver/import/run/call_paths_lines.hpp"

namespace mpiprof {
namespace {

void add_instance_sites(const std::vector<InstanceSite>& sites, const MeasuredSource& source,
                        Recording& recording) {
    std::map<std::uint32_t, AddressSpace> spaces;
    for (const auto& [pid, function, return_address] : sites) {
        const auto [entry, is_new] = spaces.try_emplace(pid);
        AddressSpace& space = entry->second;
        const ProcessImage* const image = is_new ? last_image(source.images, pid) : nullptr;
        if (image != nullptr) space = recorded_address_space(*image);
        const RuntimeAddress site = call_site(ReturnAddress{return_address});
        add_tally(
            recording.rank, instance_site_tallies,
            {function, space.find(site) != nullptr ? space.locate(site, recording.tables) : LocationId{}});
    }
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
