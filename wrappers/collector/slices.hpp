// A time axis that does not grow with the run: when it is full, its slices are joined in pairs.
//
// A slice lasts a power of two of nanoseconds, and starts at a multiple of that since the epoch. So the
// slices of all ranks and of all quantities have the same borders, or one lies wholly inside another.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <vector>

namespace mpiprof {

using Moment = std::chrono::steady_clock::time_point;

/// It keeps the difference between the two clocks that it first saw, so setting the date moves no moment.
inline std::int64_t since_epoch_ns(Moment moment) {
    static const std::chrono::nanoseconds offset = std::chrono::system_clock::now().time_since_epoch() -
                                                   std::chrono::steady_clock::now().time_since_epoch();
    return (moment.time_since_epoch() + offset).count();
}

/// `Value{}` is an empty slice, and `earlier += later` joins two.
template <class Value>
class Slices {
public:
    static constexpr std::int64_t shortest_ns = std::int64_t{1} << 25;  // 34 ms

    explicit Slices(Moment start, std::size_t most = 128)
        : most_{most}, first_{since_epoch_ns(start) / shortest_ns} {}

    /// Valid until the next call. A moment before the start falls into the first slice.
    Value& at(Moment moment) { return values_[make_room(since_epoch_ns(moment))]; }

    /// Calls `add(value, ns)` for each slice between the two moments, with the part that lies in it.
    void spread(Moment from, Moment to, const auto& add) {
        const std::int64_t end_ns = since_epoch_ns(to);
        make_room(end_ns);
        for (std::int64_t ns = since_epoch_ns(from); ns < end_ns;) {
            const std::int64_t next_ns = std::min(end_ns, (ns / slice_ns_ + 1) * slice_ns_);
            add(values_[place_of(ns)], next_ns - ns);
            ns = next_ns;
        }
    }

    std::int64_t start_ns() const { return first_ * slice_ns_; }  ///< since the epoch
    std::int64_t slice_ns() const { return slice_ns_; }
    const std::vector<Value>& values() const { return values_; }
    std::vector<Value>& values() { return values_; }

    /// Halves the resolution.
    void join_pairs() {
        const auto odd = static_cast<std::size_t>(first_ % 2);
        std::vector<Value> joined((values_.size() + odd + 1) / 2);
        for (std::size_t place = 0; place < values_.size(); ++place)
            joined[(place + odd) / 2] += values_[place];
        values_ = std::move(joined);
        first_ /= 2;
        slice_ns_ *= 2;
    }

private:
    std::size_t place_of(std::int64_t ns) const {
        return static_cast<std::size_t>(std::max<std::int64_t>(ns / slice_ns_ - first_, 0));
    }

    std::size_t make_room(std::int64_t ns) {
        while (place_of(ns) >= most_) join_pairs();
        const std::size_t place = place_of(ns);
        if (place >= values_.size()) values_.resize(place + 1);
        return place;
    }

    std::size_t most_;
    std::int64_t first_;  ///< the number of the first slice, counted from the epoch
    std::int64_t slice_ns_ = shortest_ns;
    std::vector<Value> values_;
};

}  // namespace mpiprof
