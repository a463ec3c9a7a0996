// Counts events with perf_event_open. The counters belong to mpiprof-rank, so they outlive the program.
#include <algorithm>
#include <cstring>

#include "wrappers/counters/counter.hpp"
#include "wrappers/counters/event.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/shared_blocks.hpp"
#include "wrappers/tools/pause_switch.hpp"
#include "wrappers/tools/tool.hpp"

namespace mpiprof {
namespace {

std::vector<const RegionSlot*> used_slots(const RegionBlock& block) {
    std::vector<const RegionSlot*> slots;
    for (std::size_t place = 0; place < most_regions; ++place) {
        if (block.keys[place] != 0 && block.slots[place].number != 0) slots.push_back(&block.slots[place]);
    }
    std::ranges::sort(slots, {}, [](const RegionSlot* slot) { return slot->number.load(); });
    return slots;
}

/// The program can overwrite the block like any of its memory, so nothing in it is trusted.
std::vector<std::string> region_path(const RegionBlock& block, const RegionSlot* slot) {
    std::vector<std::string> path;
    while (slot != nullptr && path.size() < deepest_region) {
        path.emplace(path.begin(), slot->name.data(), strnlen(slot->name.data(), slot->name.size()));
        const std::size_t parent = slot->parent;
        slot = parent > 0 && parent <= most_regions ? &block.slots[parent - 1] : nullptr;
    }
    return path;
}

/// "the region solve", "the regions a, b and 3 more"
std::string name_regions(const RegionBlock& block, std::atomic<std::uint64_t> RegionSlot::*tally) {
    constexpr std::size_t most_names = 4;
    std::vector<std::string> names;
    for (const RegionSlot* slot : used_slots(block)) {
        if (slot->*tally != 0) names.push_back(shell_quote(join(region_path(block, slot), "/")));
    }
    if (names.empty()) return "";
    const std::size_t shown = std::min(names.size(), most_names);
    return (names.size() == 1 ? "the region " : "the regions ") + join(std::span{names}.first(shown), ", ") +
           (shown < names.size() ? " and " + std::to_string(names.size() - shown) + " more" : "");
}

/// Tells the program what to count in its regions.
void describe_counters(RegionBlock& block, std::span<const Counter> counters) {
    block.event_count = counters.size();
    std::ranges::transform(counters, block.events.begin(), [](const Counter& counter) {
        return RegionEvent{counter.code, counter.source, counter.leader};
    });
}

/// Those with a finished call, in the order in which they were first entered.
std::vector<ScopeCounts> read_regions(const RegionBlock& block, std::span<const Counter> counters) {
    std::vector<ScopeCounts> regions;
    for (const RegionSlot* slot : used_slots(block)) {
        if (slot->calls == 0) continue;
        ScopeCounts& region =
            regions.emplace_back(ScopeCounts{region_path(block, slot), slot->calls, slot->threads});
        for (std::size_t i = 0; i < counters.size(); ++i) {
            if (counters[i].source == CountSource::none || (slot->lost_events >> i & 1) != 0) continue;
            const RegionSum& sum = slot->sums[i];
            region.counts.push_back(
                {counters[i].name, sum.value, sum.enabled_ns, sum.running_ns, sum.overhead});
        }
    }
    return regions;
}

std::vector<Problem> region_warnings(const RegionBlock& block) {
    std::vector<Problem> warnings;
    if (const std::string regions = name_regions(block, &RegionSlot::open_calls); !regions.empty()) {
        warnings.push_back(
            {.what = "a call of " + regions + " never ended, and is not counted",
             .cause = "the program ended inside it, or left it without calling mpiprof_region_end",
             .remedy =
                 "call mpiprof_region_end on every path that leaves the region, and before you end the region around it"});
    }
    if (const std::string regions = name_regions(block, &RegionSlot::stray_ends); !regions.empty()) {
        warnings.push_back(
            {.what = "an end of " + regions + " had no begin, and was ignored",
             .remedy = "call mpiprof_region_begin first, with the same name and in the same thread"});
    }
    if (block.overflowed) {
        warnings.push_back({.what = "some regions are not counted: a rank has room for " +
                                    format_count(most_regions) + ", nested " +
                                    std::to_string(deepest_region) + " deep",
                            .remedy = "keep changing values, such as a step's number, out of the names"});
    }
    if (block.counter_error != 0) {
        warnings.push_back(
            {.what = "a thread lacked counters, so its regions lack those events",
             .cause = block.counter_error == EBADF ? "the program closed their descriptors"
                                                   : system_message(block.counter_error),
             .remedy = "each thread needs a descriptor for each event: raise ulimit -n, or count fewer"});
    }
    return warnings;
}

class StatRecording : public ToolRecording {
public:
    explicit StatRecording(ToolContext context) : context_{std::move(context)} {}

    void prepare(Launch& launch) override {
        plan_ = plan_counts(context_.plan.events);
        launch.environment.set(RegionBlock::variable, "1");
    }

    void attach(pid_t program, const Environment& /*environment*/) override {
        counters_ =
            open_counters(plan_, program, context_.plan.start_paused ? CountFrom::request : CountFrom::exec);
        counters_.push_back(
            {.name = wall_time_event, .source = CountSource::wall_clock, .leader = counters_.size()});
        describe_counters(*regions_, counters_);
    }

    void set_paused(bool paused) override { enable_counters(counters_, !paused); }

    OwnedDescriptor answer(const Request& request) override {
        return SharedMemory<RegionBlock>::is_asked_for(request) ? regions_.lend() : OwnedDescriptor{};
    }

    void flush() override { std::ignore = write_counts(); }

    void finish(const ProgramEnd& /*program*/, RankEnd& end) override {
        std::ranges::copy(unavailable_events(), std::back_inserter(end.warnings));
        std::ranges::copy(region_warnings(*regions_), std::back_inserter(end.warnings));
        if (const std::optional<Problem> failure = write_counts()) note_incomplete(end, *failure);
    }

private:
    std::optional<CounterReading> read(const Counter& counter) const {
        const auto exactly = [](std::int64_t value) {
            return CounterReading{static_cast<std::uint64_t>(value)};
        };
        const PauseSwitch& pauses = *context_.pauses;
        if (counter.source == CountSource::none || pauses.never_resumed()) return std::nullopt;
        if (counter.source == CountSource::perf_event) return counter.read();
        if (counter.source == CountSource::wall_clock) return exactly(pauses.measured_ns());
        const std::optional<Usage> usage = pauses.measured_usage();
        return usage ? std::optional{exactly(usage->count(counter.source))} : std::nullopt;
    }

    std::optional<Problem> write_counts() const {
        CountRecord record{.ratios = plan_.ratios, .scopes = {ScopeCounts{}}};
        for (const Counter& counter : counters_) {
            const bool is_time = counter.source == CountSource::wall_clock || is_clock_event(counter.code);
            record.events.push_back(
                {counter.name, is_time ? "ns" : "events", counter.user_only, counter.obstacle.what});
            if (const auto reading = read(counter))
                record.scopes[0].counts.push_back(
                    {counter.name, reading->value, reading->enabled_ns, reading->running_ns});
        }
        std::ranges::move(read_regions(*regions_, counters_), std::back_inserter(record.scopes));
        try {
            write_count_record(context_.rank_folder, record);
            return std::nullopt;
        } catch (const Error& error) {
            return unwritten_profile(error.problem().what);
        }
    }

    /// One warning for each reason.
    std::vector<Problem> unavailable_events() const {
        std::vector<Problem> obstacles;
        for (const Counter& counter : counters_) {
            if (counter.source == CountSource::none && std::ranges::count(obstacles, counter.obstacle) == 0)
                obstacles.push_back(counter.obstacle);
        }
        for (Problem& obstacle : obstacles) {
            std::vector<std::string> names;
            for (const Counter& counter : counters_) {
                if (counter.obstacle == obstacle) names.push_back(counter.name);
            }
            obstacle.what =
                join(names, ", ") + (names.size() == 1 ? " is" : " are") + " unavailable: " + obstacle.what;
        }
        return obstacles;
    }

    ToolContext context_;
    CountPlan plan_;
    std::vector<Counter> counters_;
    SharedMemory<RegionBlock> regions_;
};

/// Only the form of the names: whether an event exists is for each node to say.
void validate_stat_plan(const ToolPlan& plan) {
    ToolPlan others = plan;
    others.events.clear();
    refuse_sampling_options(others);
    if (!plan.arguments.empty())
        throw usage_error("--tool=stat takes no --tool-arg", "choose what it counts with -e LIST");
    const std::vector<ListedEvent> events = parse_event_lists(plan.events);
    for (const ListedEvent& event : events) parse_oprofile_spec(event.spec);
    if (events.size() >= most_counted_events) {
        throw usage_error("--tool=stat counts at most " + std::to_string(most_counted_events - 1) + " events",
                          "divide them among several runs");
    }
}

}  // namespace

constinit const Tool stat_tool{
    .name = "stat",
    .pauses = true,
    .validate = validate_stat_plan,
    .find_missing = [] { return std::optional<Problem>{}; },
    .bytes_per_minute = [](const ToolPlan&) { return std::uint64_t{0}; },
    .record = record_with<StatRecording>,
};

}  // namespace mpiprof
