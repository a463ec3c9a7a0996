// Reads the series of all collectors.
#include "resolver/import/run/measured.hpp"

namespace mpiprof {
namespace {

/// A point stands at the end of its slice.
Series from_slices(SlicedSeries sliced, std::int64_t origin_ns) {
    std::vector<SeriesPoint> points;
    points.reserve(sliced.values.size());
    std::int64_t time = sliced.start_ns - origin_ns;
    for (const std::int64_t value : sliced.values) points.push_back({time += sliced.slice_ns, value});
    return {
        .name = std::move(sliced.name), .unit = std::move(sliced.unit), .time_unit = "ns", .points = points};
}

}  // namespace

void read_series(const MeasuredSource& source, Recording& recording) {
    for (const RecordLine& line : source.record.lines) {
        if (line.key != "series") continue;
        std::optional<SlicedSeries> sliced = parse_series(line);
        if (!sliced) throw MalformedInput{"a series over time cannot be read"};
        const std::int64_t origin_ns =
            source.start.started_ns > 0 ? source.start.started_ns : sliced->start_ns;
        recording.rank.series.push_back(from_slices(std::move(*sliced), origin_ns));
    }
}

}  // namespace mpiprof
