// measured.txt, the one record that all collectors of a rank write together. It is replaced at each flush.
#pragma once

#include <cstdint>
#include <span>

#include "wrappers/rundir/record.hpp"

namespace mpiprof {

/// Throws an Error.
void write_measured(const std::filesystem::path& rank_folder, Record record);

/// Of a damaged record, the lines before the damage.
std::optional<Record> read_measured(const RankFolder& folder, std::vector<Problem>* damage);

/// The warning for a line that only its own reader can see to be wrong.
void note_measured_damage(std::string cause, std::vector<Problem>* damage);

/// Many numbers as one field, which is read much faster than a field for each.
std::string pack_numbers(std::span<const std::int64_t> numbers);

/// Nothing where the field holds anything else.
std::optional<std::vector<std::int64_t>> unpack_numbers(std::string_view field);

/// A quantity over time, in slices of equal length. Reports read it with no further code.
struct SlicedSeries {
    std::string name;
    std::string unit;
    std::int64_t start_ns = 0;  ///< of the first slice, since the epoch
    std::int64_t slice_ns = 0;
    std::vector<std::int64_t> values;  ///< the level in each slice; for an amount, the total up to its end
};

void add_series(Record& measured, const SlicedSeries& series);

/// Nothing for a damaged line.
std::optional<SlicedSeries> parse_series(const RecordLine& line);

}  // namespace mpiprof
