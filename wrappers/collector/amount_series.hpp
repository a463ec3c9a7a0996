// The course of an amount that only grows, such as the bytes that were written, from readings of its total.
#pragma once

#include <string_view>

#include "wrappers/collector/slices.hpp"
#include "wrappers/rundir/measured_record.hpp"

namespace mpiprof {

class AmountSeries {
public:
    explicit AmountSeries(Moment start) : slices_{start} {}

    /// What the total has gained is spread evenly between the two moments. A total that fell has begun anew.
    void reach(std::int64_t total, Moment from, Moment to);

    std::int64_t last_total() const { return last_total_; }
    const Slices<std::int64_t>& slices() const { return slices_; }

    /// Unless it is empty.
    void save(Record& measured, std::string_view name, std::string_view unit) const;

private:
    Slices<std::int64_t> slices_;
    std::int64_t last_total_ = 0;
};

}  // namespace mpiprof
