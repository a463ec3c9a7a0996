#include "wrappers/rundir/watch_record.hpp"

#include <algorithm>

#include "wrappers/rundir/measured_record.hpp"

namespace mpiprof {
namespace {

/// In the order of the record.
constexpr std::array watched_parts{
    &WatchedTime::mpi,       &WatchedTime::startup,      &WatchedTime::on_core,
    &WatchedTime::core_wait, &WatchedTime::file_on_core, &WatchedTime::file_core_wait,
    &WatchedTime::file_wait, &WatchedTime::blocked,      &WatchedTime::unmeasured};

/// Four years, or 144 petabytes. Sums of such amounts cannot overflow.
constexpr std::int64_t largest_watched_amount = std::int64_t{1} << 57;

/// Nothing unless the field holds at least so many numbers that a measurement can have.
std::optional<std::vector<std::int64_t>> watched_amounts(const RecordLine& line, std::size_t field,
                                                         std::size_t count) {
    std::optional<std::vector<std::int64_t>> numbers = unpack_numbers(line.text(field));
    const auto is_amount = [](std::int64_t number) { return number >= 0 && number < largest_watched_amount; };
    return numbers && numbers->size() >= count && std::ranges::all_of(*numbers, is_amount) ? numbers
                                                                                           : std::nullopt;
}

bool parse_file_lines(const Record& measured, WatchRecord& watch) {
    for (const RecordLine& line : measured.lines) {
        if (line.key == "file-traffic") {
            const auto counts = watched_amounts(line, 0, 4);
            if (!counts) return false;
            watch.traffic = {(*counts)[0], (*counts)[1], (*counts)[2], (*counts)[3]};
        } else if (line.key == "file-time") {
            const auto ns = watched_amounts(line, 1, 1);
            if (!ns) return false;
            watch.files.push_back({line.text(0), ns->front()});
        }
    }
    return true;
}

}  // namespace

std::int64_t WatchedTime::total() const {
    std::int64_t sum = 0;
    for (const auto part : watched_parts) sum += this->*part;
    return sum;
}

WatchedTime& WatchedTime::operator+=(const WatchedTime& more) {
    for (const auto part : watched_parts) this->*part += more.*part;
    return *this;
}

WatchedTime WatchedTime::take_share(std::int64_t part, std::int64_t whole) {
    WatchedTime taken;
    for (const auto time : watched_parts) this->*time -= taken.*time = portion_of(this->*time, part, whole);
    return taken;
}

void add_watch_lines(Record& measured, const WatchRecord& watch) {
    std::array<std::int64_t, watched_parts.size()> parts{};
    std::ranges::transform(watched_parts, parts.begin(), [&](auto part) { return watch.time.*part; });
    const std::vector<std::int64_t> threads{watch.threads.begin(), watch.threads.end()};
    measured.add("wall-time", {pack_numbers(parts), pack_numbers(watch.waits), std::to_string(watch.cpu_ns),
                               pack_numbers(threads), watch.is_mpi_timed ? "timed" : "untimed",
                               watch.was_forbidden ? "forbidden" : "seen",
                               pack_numbers(std::array{watch.mpi_file_wait_ns, watch.beside_threads_ns})});
    if (const auto& traffic = watch.traffic) {
        measured.add_text("file-traffic", pack_numbers(std::array{traffic->read_bytes, traffic->written_bytes,
                                                                  traffic->reads, traffic->writes}));
    }
    for (const FileTime& file : watch.files) measured.add("file-time", {file.path, std::to_string(file.ns)});
}

bool has_watch_lines(const Record& measured) {
    return measured.find("wall-time") != nullptr;
}

std::optional<WatchRecord> parse_watch_lines(const Record& measured) {
    const RecordLine* const line = measured.find("wall-time");
    if (line == nullptr) return std::nullopt;
    const auto parts = watched_amounts(*line, 0, watched_parts.size());
    const auto waits = watched_amounts(*line, 1, wait_reason_count);
    const auto cpu_ns = watched_amounts(*line, 2, 1);
    const auto threads = watched_amounts(*line, 3, 0);
    auto details = watched_amounts(*line, 6, 0);
    if (!parts || !waits || !cpu_ns || !threads || line->text(5).empty() || !details) return std::nullopt;
    details->resize(2);

    WatchRecord watch{.cpu_ns = cpu_ns->front(),
                      .threads = {threads->begin(), threads->end()},
                      .is_mpi_timed = line->text(4) == "timed",
                      .was_forbidden = line->text(5) == "forbidden",
                      .mpi_file_wait_ns = (*details)[0],
                      .beside_threads_ns = (*details)[1]};
    for (std::size_t part = 0; part < watched_parts.size(); ++part)
        watch.time.*watched_parts[part] = (*parts)[part];
    std::copy_n(waits->begin(), wait_reason_count, watch.waits.begin());
    return parse_file_lines(measured, watch) ? std::optional{watch} : std::nullopt;
}

}  // namespace mpiprof
