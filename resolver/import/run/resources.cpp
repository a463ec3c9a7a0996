// Reads the lines about memory, cores and marked regions.
#include "resolver/import/run/resources.hpp"

#include "resolver/import/kinds.hpp"
#include "resolver/import/run/measured.hpp"

namespace mpiprof {
namespace {

template <class Item>
void add_parsed(Rank& rank, TallyKind<Item> kind, const std::optional<Item>& item) {
    if (!item) throw MalformedInput{"its line about " + std::string{kind.name} + " cannot be read"};
    add_tally(rank, kind, *item);
}

template <class Item>
std::optional<Item> only_tally(const Rank& rank, TallyKind<Item> kind) {
    std::vector<Item> items = tallies_of(rank, kind);
    return items.empty() ? std::nullopt : std::optional{std::move(items.front())};
}

}  // namespace

void read_resources(const MeasuredSource& source, Recording& recording) {
    for (const RecordLine& line : source.record.lines) {
        if (line.key == "memory") add_parsed(recording.rank, memory_tallies, parse_memory_line(line));
        if (line.key == "placement")
            add_parsed(recording.rank, placement_tallies, parse_placement_line(line));
        if (line.key == "region") add_parsed(recording.rank, region_tallies, parse_timed_region(line));
    }
}

std::optional<MemoryUse> memory_of(const Rank& rank) {
    return only_tally(rank, memory_tallies);
}

std::optional<CorePlacement> placement_of(const Rank& rank) {
    return only_tally(rank, placement_tallies);
}

}  // namespace mpiprof
