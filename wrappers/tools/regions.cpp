#include "wrappers/tools/regions.hpp"

#include <algorithm>
#include <cstring>
#include <map>

#include "wrappers/collector/amount_series.hpp"
#include "wrappers/collector/shared_memory.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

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

/// Most programs mark no region, so the block is made when the first one asks for it.
class RegionTimes : public Collector {
public:
    RegionTimes() { counters_.push_back(wall_clock_counter(0)); }

    OwnedDescriptor answer(const Request& request) override {
        if (!SharedMemory<RegionBlock>::is_asked_for(request)) return {};
        if (!block_) {
            block_ = std::make_unique<SharedMemory<RegionBlock>>();
            count_in_regions(**block_, counters_);
        }
        return block_->lend();
    }

    bool look() override {
        read_until(std::chrono::steady_clock::now());
        return false;
    }

    void finish(const ProgramEnd& program, RankEnd& end) override {
        read_until(std::max(program.time, last_look_));
        if (block_) std::ranges::copy(region_warnings(**block_), std::back_inserter(end.warnings));
    }

    void save(Record& measured) override {
        if (!block_) return;
        for (const ScopeCounts& region : read_regions(**block_, counters_))
            add_timed_region(measured, region);
        std::vector<const Courses::value_type*> longest;
        for (const auto& course : courses_) longest.push_back(&course);
        std::ranges::stable_sort(longest, std::greater{},
                                 [](const auto* course) { return course->second.last_total(); });
        longest.resize(std::min(longest.size(), most_saved_courses));
        for (const auto* course : longest) {
            const std::string name = join(region_path(**block_, course->first), "/");
            course->second.save(measured, std::string{series_names::region_prefix} + name, "ns");
        }
    }

private:
    using Courses = std::map<const RegionSlot*, AmountSeries>;
    static constexpr std::size_t most_courses = 256;
    static constexpr std::size_t most_saved_courses = 8;

    /// A call counts only when it ends, so a long one reaches back beyond the last look.
    void read_until(Moment now) {
        const Moment before = std::exchange(last_look_, now);
        if (!block_) return;
        for (const RegionSlot* slot : used_slots(**block_)) {
            if (courses_.size() >= most_courses && !courses_.contains(slot)) continue;
            AmountSeries& course = courses_.try_emplace(slot, started_).first->second;
            const auto total_ns = static_cast<std::int64_t>(slot->sums[0].value & INT64_MAX);
            const auto threads =
                static_cast<std::int64_t>(std::clamp<std::uint64_t>(slot->threads, 1, INT32_MAX));
            const Moment::duration length =
                std::chrono::nanoseconds{(total_ns - course.last_total()) / threads};
            course.reach(total_ns, now - std::clamp(length, now - before, now - started_), now);
        }
    }

    Moment started_ = std::chrono::steady_clock::now();
    Moment last_look_ = started_;
    Courses courses_;
    std::vector<Counter> counters_;
    std::unique_ptr<SharedMemory<RegionBlock>> block_;
};

}  // namespace

Counter wall_clock_counter(std::size_t place) {
    return {.name = wall_time_event, .source = CountSource::wall_clock, .leader = place};
}

void count_in_regions(RegionBlock& block, std::span<const Counter> counters) {
    block.event_count = counters.size();
    std::ranges::transform(counters, block.events.begin(), [](const Counter& counter) {
        return RegionEvent{counter.code, counter.source, counter.leader};
    });
}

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

std::unique_ptr<Collector> collect_region_times(Environment& environment) {
    environment.set(RegionBlock::variable, "1");
    return std::make_unique<RegionTimes>();
}

}  // namespace mpiprof
