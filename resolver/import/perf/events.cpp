#include "resolver/import/perf/events.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace mpiprof::perf {
namespace {

enum EventType : std::uint32_t { hardware = 0, software = 1, tracepoint = 2, raw = 4 };

constexpr std::array<std::string_view, 10> hardware_names{
    "cycles",        "instructions", "cache-references",        "cache-misses",           "branches",
    "branch-misses", "bus-cycles",   "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles"};
constexpr std::array<std::string_view, 10> software_names{
    "cpu-clock",    "task-clock",   "page-faults",      "context-switches", "cpu-migrations",
    "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy"};

/// A killed recorder leaves no names.
std::string generic_name(const Attribute& attribute) {
    const std::uint64_t config = attribute.config;
    if (attribute.type == hardware && config < hardware_names.size())
        return std::string{hardware_names[config]};
    if (attribute.type == software && config < software_names.size())
        return std::string{software_names[config]};
    if (attribute.type == tracepoint) return fmt::format("tracepoint-{}", config);
    if (attribute.type == raw) return fmt::format("r{:x}", config);
    return fmt::format("pmu{}/config={:#x}/", attribute.type, config);
}

Metric metric_of(const Event& event, bool is_only_of_its_kind) {
    const std::string generic = generic_name(event.attribute);
    const bool is_clock = generic == "cpu-clock" || generic == "task-clock";
    // perf adds ":u" or ":pppH" to its clock by what the user may do, which must not split the ranks.
    const bool plain = event.name.empty() || (is_clock && is_only_of_its_kind);
    return {.name = plain ? generic : event.name,
            .unit = is_clock                    ? "ns"
                    : generic == "instructions" ? "instructions"
                                                : "events",
            .sampled = true};
}

/// `twin` tells apart events of one file that differ only in their modifiers.
std::string code_of(const Attribute& attribute, std::size_t twin) {
    return fmt::format("{} {} {} {} {}", attribute.type, attribute.config, attribute.config1,
                       attribute.config2, twin);
}

std::uint64_t word_at(Bytes body, std::size_t offset) {
    Cursor cursor{body};
    cursor.skip(offset);
    return cursor.read<std::uint64_t>();
}

/// Records other than samples carry their event's fields at their end.
std::uint64_t word_before(Bytes body, std::size_t following) {
    return word_at(body, body.size() - following - sizeof(std::uint64_t));
}

/// perf makes sure that all events of a file keep their id in one place.
std::uint64_t event_id(const Attribute& layout, const Record& record) {
    if (record.type == RecordType::sample) {
        if (layout.has(Field::identifier)) return word_at(record.body, 0);
        if (!layout.has(Field::id)) return 0;
        return word_at(record.body, layout.size_of(Field::ip, Field::tid, Field::time, Field::address));
    }
    if (!layout.stamps_every_record()) return 0;
    if (layout.has(Field::identifier)) return word_before(record.body, 0);
    return layout.has(Field::id) ? word_before(record.body, layout.size_of(Field::stream_id, Field::cpu)) : 0;
}

}  // namespace

void Events::add(Bytes attribute, Bytes ids) {
    constexpr std::size_t oldest_attribute_size = 64;
    if (attribute.size() < oldest_attribute_size)
        throw MalformedInput{"the description of an event is too short"};
    if (events_.size() == max_event_count) {
        throw MalformedInput{fmt::format("it exceeds the limit of {} events", max_event_count)};
    }
    std::memcpy(&events_.emplace_back().attribute, attribute.data(),
                std::min(attribute.size(), sizeof(Attribute)));
    for (Cursor cursor{ids}; cursor.remaining() >= sizeof(std::uint64_t);) {
        by_id_[cursor.read<std::uint64_t>()] = events_.size() - 1;
    }
}

Event* Events::with_id(std::uint64_t id) {
    const auto known = by_id_.find(id);
    return known == by_id_.end() ? nullptr : &events_[known->second];
}

Event* Events::of(const Record& record) {
    if (events_.empty()) return nullptr;
    const std::uint64_t id = events_.size() == 1 ? 0 : event_id(events_.front().attribute, record);
    return id == 0 ? &events_.front() : with_id(id);
}

std::optional<std::uint64_t> Events::time_of(const Record& record) {
    const Event* const event = of(record);
    if (event == nullptr) return std::nullopt;
    const Attribute& layout = event->attribute;
    if (!layout.has(Field::time) || !layout.stamps_every_record()) return std::nullopt;
    const std::uint64_t time =
        record.type == RecordType::sample
            ? word_at(record.body, layout.size_of(Field::identifier, Field::ip, Field::tid))
            : word_before(record.body,
                          layout.size_of(Field::id, Field::stream_id, Field::cpu, Field::identifier));
    // What perf found at its start, in /proc, has no time.
    return time == 0 || time == UINT64_MAX ? std::nullopt : std::optional{time};
}

void Events::add_metrics(Recording& recording) {
    std::unordered_map<std::string, std::size_t> of_kind;
    for (const Event& event : events_) ++of_kind[generic_name(event.attribute)];
    std::unordered_map<std::string, std::size_t> of_name;
    std::size_t twins = 0;
    for (Event& event : events_) {
        const std::string kind = generic_name(event.attribute);
        if (kind == "dummy") continue;  // it only carries the records of mappings
        Metric metric = metric_of(event, of_kind[kind] == 1);
        if (const std::size_t count = ++of_name[metric.name]; count > 1)
            metric.name += fmt::format("#{}", count);
        if (event.metric) continue;
        event.metric = intern_metric(recording.metrics, metric);
        recording.event_codes[event.metric] = {code_of(event.attribute, of_kind[kind] == 1 ? 0 : ++twins),
                                               !event.name.empty()};
    }
}

}  // namespace mpiprof::perf
