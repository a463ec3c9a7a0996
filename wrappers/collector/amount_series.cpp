#include "wrappers/collector/amount_series.hpp"

#include <numeric>

#include "wrappers/rundir/watch_record.hpp"

namespace mpiprof {

void AmountSeries::reach(std::int64_t total, Moment from, Moment to) {
    // The program can overwrite what it counts.
    constexpr std::int64_t most_at_once = std::int64_t{1} << 44;
    total = std::max<std::int64_t>(total, 0);
    std::int64_t gain = std::min(total < last_total_ ? total : total - last_total_, most_at_once);
    last_total_ = total;
    if (gain == 0) return;
    std::int64_t left_ns = std::chrono::nanoseconds{to - from}.count();
    slices_.spread(from, to, [&](std::int64_t& slice, std::int64_t ns) {
        const std::int64_t part = portion_of(gain, ns, left_ns);
        slice += part;
        gain -= part;
        left_ns -= ns;
    });
    if (gain != 0) slices_.at(to) += gain;
}

void AmountSeries::save(Record& measured, std::string_view name, std::string_view unit) const {
    if (slices_.values().empty()) return;
    SlicedSeries series{std::string{name}, std::string{unit}, slices_.start_ns(), slices_.slice_ns(),
                        slices_.values()};
    std::partial_sum(series.values.begin(), series.values.end(), series.values.begin());
    add_series(measured, series);
}

}  // namespace mpiprof
