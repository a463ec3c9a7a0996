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

/// The line with the moment at which the program started, after any tool had attached to it.
inline constexpr const char* program_start_key = "program-start";

// The series that reports know by name. All of these are amounts.
namespace series_names {
inline constexpr std::string_view time_prefix = "time.";  ///< and a part of the wall time
inline constexpr std::string_view compute = "time.compute";
inline constexpr std::string_view core_wait = "time.core_wait";
inline constexpr std::string_view io_on_core = "time.io_on_core";  ///< a part of time.io
inline constexpr std::string_view read_bytes = "io.read";
inline constexpr std::string_view written_bytes = "io.written";
inline constexpr std::string_view mpi_calls = "mpi.calls";
inline constexpr std::string_view steps = "mpi.steps";  ///< the calls at one site of the program's main loop
inline constexpr std::string_view messages = "mpi.messages";
inline constexpr std::string_view bytes_sent = "mpi.sent";
inline constexpr std::string_view region_prefix = "region.";
}  // namespace series_names

void add_series(Record& measured, const SlicedSeries& series);

/// Nothing for a damaged line.
std::optional<SlicedSeries> parse_series(const RecordLine& line);

}  // namespace mpiprof
