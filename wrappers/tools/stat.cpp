// Counts events with perf_event_open. The counters belong to mpiprof-rank, so they outlive the program.
#include <algorithm>

#include "wrappers/counters/counter.hpp"
#include "wrappers/counters/event.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/tools/pause_switch.hpp"
#include "wrappers/tools/regions.hpp"
#include "wrappers/tools/tool.hpp"

namespace mpiprof {
namespace {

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
        counters_.push_back(wall_clock_counter(counters_.size()));
        count_in_regions(*regions_, counters_);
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
