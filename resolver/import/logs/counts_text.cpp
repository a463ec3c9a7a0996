// Reads counts.txt, which --tool=stat writes.
#include "resolver/import/kinds.hpp"
#include "resolver/import/recording.hpp"

namespace mpiprof {
namespace {

void read_counts_text(const ProfileSource& source, Recording& recording) {
    const CountRecord record = parse_count_record(as_text(source.bytes)).value_or(CountRecord{});
    for (const CountedEvent& event : record.events) add_tally(recording.rank, event_tallies, event);
    for (const RatioRule& ratio : record.ratios) add_tally(recording.rank, ratio_tallies, ratio);
    for (const ScopeCounts& scope : record.scopes) add_tally(recording.rank, region_tallies, scope);
}

}  // namespace

constinit const FileFormat counts_format{.tool = "stat", .read = read_counts_text};

}  // namespace mpiprof
