#include "wrappers/rundir/measured_record.hpp"

#include <charconv>
#include <numeric>

namespace mpiprof {
namespace {

constexpr RecordKind measured_kind{
    "measured.txt", "samples and measurements of time and memory may be missing", {"whole"}};

}  // namespace

void write_measured(const std::filesystem::path& rank_folder, Record record) {
    record.add("whole", {});
    write_record(rank_folder / measured_kind.name, record);
}

std::optional<Record> read_measured(const RankFolder& folder, std::vector<Problem>* damage) {
    return salvage_rank_record(folder, measured_kind, damage);
}

void note_measured_damage(std::string cause, std::vector<Problem>* damage) {
    note_damage(measured_kind, std::move(cause), damage);
}

std::string pack_numbers(std::span<const std::int64_t> numbers) {
    std::string field;
    for (const std::int64_t number : numbers) {
        if (!field.empty()) field += ' ';
        field += std::to_string(number);
    }
    return field;
}

std::optional<std::vector<std::int64_t>> unpack_numbers(std::string_view field) {
    std::vector<std::int64_t> numbers;
    const char* const end = field.data() + field.size();
    for (const char* next = field.data(); next != end;) {
        const auto [stop, error] = std::from_chars(next, end, numbers.emplace_back());
        if (error != std::errc{} || (stop != end && *stop != ' ')) return std::nullopt;
        next = stop == end ? end : stop + 1;
    }
    return numbers;
}

void add_series(Record& measured, const SlicedSeries& series) {
    std::vector<std::int64_t> steps(series.values.size());
    std::adjacent_difference(series.values.begin(), series.values.end(), steps.begin());
    measured.add("series", {series.name, series.unit, std::to_string(series.start_ns),
                            std::to_string(series.slice_ns), pack_numbers(steps)});
}

std::optional<SlicedSeries> parse_series(const RecordLine& line) {
    const std::int64_t start_ns = line.number<std::int64_t>(2).value_or(-1);
    const std::int64_t slice_ns = line.number<std::int64_t>(3).value_or(0);
    std::optional<std::vector<std::int64_t>> values = unpack_numbers(line.text(4));
    if (start_ns < 0 || slice_ns <= 0 || !values || std::ssize(*values) > (INT64_MAX - start_ns) / slice_ns)
        return std::nullopt;
    std::int64_t level = 0;
    for (std::int64_t& value : *values) {
        if (__builtin_add_overflow(level, value, &level)) return std::nullopt;
        value = level;
    }
    return SlicedSeries{line.text(0), line.text(1), start_ns, slice_ns, std::move(*values)};
}

}  // namespace mpiprof
