#include "wrappers/rundir/count_record.hpp"

#include "wrappers/rundir/record.hpp"

namespace mpiprof {
namespace {

constexpr RecordKind count_kind{"counts.txt", "the counts are lost", {"event"}};

void take_count_line(CountRecord& record, const RecordLine& line) {
    const auto number = [&](std::size_t field) { return line.number<std::uint64_t>(field); };
    if (line.key == "event") {
        record.events.push_back({line.text(0), line.text(1), line.text(2) == "user", line.text(3)});
    } else if (line.key == "ratio") {
        record.ratios.push_back({line.text(0), line.text(1), line.text(2), line.text(3) == "share"});
    } else if (line.key == "region") {
        record.scopes.push_back({.path = line.fields.empty() ? std::vector<std::string>(1) : line.fields});
    } else if (line.key == "calls") {
        record.scopes.back().calls = number(0).value_or(0);
        record.scopes.back().threads = number(1).value_or(0);
    } else if (const auto value = number(1); line.key == "count" && value) {
        record.scopes.back().counts.push_back(
            {line.text(0), *value, number(2).value_or(0), number(3).value_or(0), number(4).value_or(0)});
    }
}

}  // namespace

std::optional<CountRecord> parse_count_record(std::string_view text) {
    std::vector<Problem> damage;
    const Record lines = salvage_text(text, "counts.txt", count_kind, &damage);
    if (!damage.empty()) return std::nullopt;  // a count that was cut off would pass for zero
    CountRecord record{.scopes = {ScopeCounts{}}};
    for (const RecordLine& line : lines.lines) take_count_line(record, line);
    return record;
}

void write_count_record(const std::filesystem::path& rank_folder, const CountRecord& record) {
    using std::to_string;
    Record lines;
    for (const CountedEvent& event : record.events)
        lines.add("event", {event.name, event.unit, event.user_only ? "user" : "asked", event.unavailable});
    for (const RatioRule& ratio : record.ratios)
        lines.add("ratio",
                  {ratio.name, ratio.numerator, ratio.denominator, ratio.is_share ? "share" : "ratio"});
    for (const ScopeCounts& scope : record.scopes) {
        if (!scope.path.empty()) {
            lines.add("region", scope.path);
            lines.add("calls", {to_string(scope.calls), to_string(scope.threads)});
        }
        for (const RawCount& count : scope.counts) {
            lines.add("count", {count.event, to_string(count.value), to_string(count.enabled_ns),
                                to_string(count.running_ns), to_string(count.overhead)});
        }
    }
    write_record(rank_folder / count_kind.name, lines);
}

void add_timed_region(Record& measured, const ScopeCounts& region) {
    using std::to_string;
    if (region.counts.empty()) return;
    const RawCount& time = region.counts.front();
    std::vector fields{to_string(region.calls), to_string(region.threads), to_string(time.value),
                       to_string(time.overhead)};
    fields.insert(fields.end(), region.path.begin(), region.path.end());
    measured.add("region", std::move(fields));
}

std::optional<ScopeCounts> parse_timed_region(const RecordLine& line) {
    constexpr std::size_t first_name = 4;
    const auto number = [&](std::size_t field) { return line.number<std::uint64_t>(field); };
    const std::optional calls = number(0);
    const std::optional threads = number(1);
    const std::optional wall_ns = number(2);
    const std::optional overhead = number(3);
    if (!calls || !threads || !wall_ns || !overhead || line.fields.size() <= first_name) return std::nullopt;
    return ScopeCounts{{line.fields.begin() + first_name, line.fields.end()},
                       *calls,
                       *threads,
                       {{.event = wall_time_event, .value = *wall_ns, .overhead = *overhead}}};
}

}  // namespace mpiprof
