#include "resolver/model/rank.hpp"

#include "resolver/model/encoding.hpp"

namespace mpiprof {
namespace {

/// The length of a list whose items take at least one byte each.
std::size_t read_length(Cursor& cursor) {
    const std::uint64_t length = cursor.uleb128();
    if (length > cursor.remaining()) throw MalformedInput{"a list is longer than its data"};
    return length;
}

}  // namespace

void TallyList::add(const Tally& tally) {
    Encoder encoder;
    encoder.put(tally.key);
    encoder.put(static_cast<bool>(tally.place));
    encoder.put(tally.values.size());
    for (const std::int64_t value : tally.values) encoder.put(fold_sign(static_cast<std::uint64_t>(value)));
    bytes.append(encoder.bytes);
    if (tally.place) places.push_back(tally.place);
}

void TallyList::for_each(const std::function<void(const Tally&)>& visit) const {
    const std::string packed = bytes.read();
    Tally tally;
    auto place = places.begin();
    for (Cursor cursor{bytes_of(packed)}; !cursor.at_end();) {
        tally.key.resize(read_length(cursor));
        for (std::string& text : tally.key) text = as_text(cursor.take(cursor.uleb128()));
        tally.place = cursor.uleb128() != 0 && place != places.end() ? *place++ : LocationId{};
        tally.values.resize(read_length(cursor));
        for (std::int64_t& value : tally.values)
            value = static_cast<std::int64_t>(unfold_sign(cursor.uleb128()));
        visit(tally);
    }
}

// A point is stored as the change of the step in time, which is mostly 0, and the change of the value.
// The arithmetic is unsigned, so it may wrap around.

PointList::PointList(const std::vector<SeriesPoint>& points) {
    if (points.empty()) return;
    Encoder encoder;
    encoder.put(points.size());
    std::uint64_t time = 0;
    std::uint64_t step = 0;
    std::uint64_t value = 0;
    for (const SeriesPoint& point : points) {
        const std::uint64_t step_change = static_cast<std::uint64_t>(point.time) - time - step;
        const std::uint64_t value_change = static_cast<std::uint64_t>(point.value) - value;
        encoder.put(fold_sign(step_change));
        encoder.put(fold_sign(value_change));
        time += step += step_change;
        value += value_change;
    }
    bytes_ = StoredBytes{encoder.bytes};
}

std::vector<SeriesPoint> PointList::unpack() const {
    if (empty()) return {};
    const std::string packed = bytes_.read();
    Cursor cursor{bytes_of(packed)};
    std::vector<SeriesPoint> points(read_length(cursor));
    if (points.empty()) throw MalformedInput{"a series has no points"};
    std::uint64_t time = 0;
    std::uint64_t step = 0;
    std::uint64_t value = 0;
    for (SeriesPoint& point : points) {
        time += step += unfold_sign(cursor.uleb128());
        value += unfold_sign(cursor.uleb128());
        point = {static_cast<std::int64_t>(time), static_cast<std::int64_t>(value)};
    }
    return points;
}

}  // namespace mpiprof
