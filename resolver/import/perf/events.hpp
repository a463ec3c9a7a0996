// The events of a perf.data: what each is called, and how its records are laid out.
#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "resolver/import/perf/perf_format.hpp"
#include "resolver/import/recording.hpp"

namespace mpiprof::perf {

/// The start of the kernel's perf_event_attr. Older files hold less of it, and newer ones more.
struct Attribute {
    std::uint32_t type;
    std::uint32_t size;
    std::uint64_t config;
    std::uint64_t period_or_frequency;
    std::uint64_t fields;
    std::uint64_t read_format;
    std::uint64_t flags;
    std::uint64_t wakeup;
    std::uint64_t config1;
    std::uint64_t config2;
    std::uint64_t branch_fields;
    std::uint64_t user_registers;
    std::uint32_t user_stack_size;
    std::uint32_t clock;
    std::uint64_t interrupt_registers;
    std::uint32_t aux_watermark;
    std::uint16_t max_stack;
    std::uint16_t reserved;

    bool has(Field field) const { return (fields & static_cast<std::uint64_t>(field)) != 0; }
    bool is_inherited() const { return (flags >> 1 & 1) != 0; }
    bool samples_by_frequency() const { return (flags >> 10 & 1) != 0; }
    bool stamps_every_record() const { return (flags >> 18 & 1) != 0; }

    /// With `--call-graph lbr`, the branches of a sample are the calls that have not returned.
    bool has_branch_calls() const { return has(Field::branch_stack) && (branch_fields >> 11 & 1) != 0; }

    /// The bytes that a record spends on those of these one-word fields that it holds.
    std::size_t size_of(std::same_as<Field> auto... wanted) const {
        return ((has(wanted) ? sizeof(std::uint64_t) : 0) + ...);
    }
};

struct Event {
    Attribute attribute{};
    std::string name;  ///< empty where the file stores none
    MetricId metric;   ///< once it has one
};

class Events {
public:
    /// `ids` are the 64-bit numbers by which records name this event.
    void add(Bytes attribute, Bytes ids);

    /// Null where no event has this id.
    Event* with_id(std::uint64_t id);

    /// The event of a kernel's record; null where it names an unknown one.
    Event* of(const Record& record);

    /// Nothing where the record cannot be ordered.
    std::optional<std::uint64_t> time_of(const Record& record);

    /// Gives each event its metric, where it has none yet.
    void add_metrics(Recording& recording);

    std::vector<Event>& all() { return events_; }

private:
    std::vector<Event> events_;
    std::unordered_map<std::uint64_t, std::size_t> by_id_;
};

}  // namespace mpiprof::perf
