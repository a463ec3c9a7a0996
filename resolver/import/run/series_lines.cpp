// Reads the series of all collectors, and the moment from which they count.
#include <algorithm>

#include "resolver/import/run/measured.hpp"

namespace mpiprof {
namespace {

/// A point stands at the end of its slice.
Series from_slices(SlicedSeries sliced, std::int64_t origin_ns) {
    std::vector<SeriesPoint> points;
    points.reserve(sliced.values.size());
    std::int64_t time = sliced.start_ns - origin_ns;
    for (const std::int64_t value : sliced.values) {
        time += sliced.slice_ns;
        if (time > 0) points.push_back({time, value});
    }
    return {
        .name = std::move(sliced.name), .unit = std::move(sliced.unit), .time_unit = "ns", .points = points};
}

}  // namespace

void read_series(const MeasuredSource& source, Recording& recording) {
    Rank& rank = recording.rank;
    rank.started_ns = std::max<std::int64_t>(
        source.record.number<std::int64_t>(program_start_key).value_or(source.start.started_ns), 0);
    rank.series.reserve(rank.series.size() + static_cast<std::size_t>(std::ranges::count(
                                                 source.record.lines, "series", &RecordLine::key)));
    for (const RecordLine& line : source.record.lines) {
        if (line.key != "series") continue;
        std::optional<SlicedSeries> sliced = parse_series(line);
        if (!sliced) throw MalformedInput{"a series over time cannot be read"};
        if (rank.started_ns == 0) rank.started_ns = sliced->start_ns;
        rank.series.push_back(from_slices(std::move(*sliced), rank.started_ns));
    }
}

}  // namespace mpiprof
