#include "wrappers/watch/wall_account.hpp"

#include <algorithm>

#include "wrappers/rundir/measured_record.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t most_timed_files = 256;
constexpr std::size_t most_saved_files = 5;

struct SeriesOfTime {
    const char* name;
    std::int64_t (*part)(const WatchedTime& time);
};

constexpr std::array<SeriesOfTime, 8> series_of_time{{
    {"time.compute", [](const WatchedTime& time) { return time.on_core; }},
    {"time.mpi", [](const WatchedTime& time) { return time.mpi; }},
    {"time.io",
     [](const WatchedTime& time) { return time.file_on_core + time.file_core_wait + time.file_wait; }},
    {"time.io_on_core", [](const WatchedTime& time) { return time.file_on_core; }},
    {"time.blocked", [](const WatchedTime& time) { return time.blocked; }},
    {"time.core_wait", [](const WatchedTime& time) { return time.core_wait; }},
    {"time.startup", [](const WatchedTime& time) { return time.startup; }},
    {"time.unmeasured", [](const WatchedTime& time) { return time.unmeasured; }},
}};

}  // namespace

void WallAccount::add(const Interval& interval) {
    const Stretch& stretch = interval.time;
    WatchedTime time{.mpi = stretch.mpi,
                     .startup = stretch.startup,
                     .on_core = stretch.on_core - interval.file_on_core_ns,
                     .file_on_core = interval.file_on_core_ns};
    if (interval.has_woken && last_ && is_last_new_) brief_ = last_;
    add_sleep(interval, time);
    is_last_new_ = interval.has_woken || !last_;
    last_ = interval.sighting;

    // A thread waits for a core whenever a disk has woken it, and else in proportion to its time on one.
    // A quick disk's waits may all fall between the looks.
    if (time.file_wait > 0 || interval.wakes_for_files) last_file_wait_ = interval.end;
    if (interval.hardly_computes && interval.begin - last_file_wait_ < std::chrono::milliseconds{250}) {
        time.file_core_wait = stretch.core_wait;
    } else if (stretch.on_core > 0) {
        time.file_core_wait = portion_of(stretch.core_wait, time.file_on_core, stretch.on_core);
    }
    time.core_wait = stretch.core_wait - time.file_core_wait;
    const bool is_in_file = last_ && is_file_wait(last_->wait.reason) && !last_->wait.file.empty();
    add_file_time(is_in_file ? last_->wait.file : interval.file, time.file_on_core + time.file_core_wait);
    add(interval.begin, interval.end, time);
}

void WallAccount::add(Moment begin, Moment end, const WatchedTime& time) {
    sum_ += time;
    WatchedTime left = time;
    std::int64_t left_ns = std::chrono::nanoseconds{end - begin}.count();
    slices_.spread(begin, end, [&](WatchedTime& slice, std::int64_t ns) {
        slice += left.take_share(ns, left_ns);
        left_ns -= ns;
    });
}

void WallAccount::add_sleep(const Interval& interval, WatchedTime& time) {
    const std::int64_t ns = interval.time.asleep;
    const std::optional<Sighting>& now = interval.sighting;
    const bool ends_agree = last_ && now && last_->wait.reason == now->wait.reason;
    const bool may_hide_much = interval.is_overdue && interval.has_woken && !ends_agree;
    const std::optional<Sighting>& nearest = now ? now : last_ ? last_ : brief_;
    if (!nearest && !may_hide_much && interval.wakes_for_files) {
        // A quick disk's waits end before a look can take their stack.
        time.file_wait += ns;
        add_file_time(interval.file, ns);
    } else if (may_hide_much || !nearest) {
        time.unmeasured += ns;
    } else if (last_ || now) {
        // Each part gets the moment of its look. At the other one, the program may be in another step.
        const std::int64_t earlier_ns = !now ? ns : last_ && interval.has_woken ? ns / 2 : 0;
        if (last_) charge(*last_, {.moment = interval.begin, .ns = earlier_ns}, time);
        if (now) charge(*now, {.moment = interval.end, .ns = ns - earlier_ns}, time);
    } else {
        charge(*nearest, {.moment = interval.end, .ns = ns, .is_inferred = true}, time);
    }
}

void WallAccount::charge(const Sighting& sighting, PathSample sample, WatchedTime& time) {
    const std::int64_t ns = sample.ns;
    if (ns == 0) return;
    const auto& [reason, file] = sighting.wait;
    (is_file_wait(reason) ? time.file_wait : time.blocked) += ns;
    waits_[static_cast<std::size_t>(reason)] += ns;
    if (is_file_wait(reason)) add_file_time(file, ns);
    sample.thread = sighting.thread;
    sample.state = thread_state_of(reason);
    sample.stack = sighting.stack;
    add_sample_(sample);
}

void WallAccount::add_file_time(const std::string& file, std::int64_t ns) {
    if (file.empty() || ns == 0) return;
    if (file_ns_.size() == most_timed_files && !file_ns_.contains(file))
        file_ns_.erase(
            std::ranges::min_element(file_ns_, {}, [](const auto& entry) { return entry.second; }));
    file_ns_[file] += ns;
}

void WallAccount::fill(WatchRecord& watch) const {
    watch.time = sum_;
    watch.waits = waits_;
    watch.files.clear();
    for (const auto& [path, ns] : file_ns_) watch.files.push_back({path, ns});
    std::ranges::stable_sort(watch.files, std::greater{}, &FileTime::ns);
    watch.files.resize(std::min(watch.files.size(), most_saved_files));
}

void WallAccount::add_series_to(Record& measured) const {
    for (const auto& [name, part] : series_of_time) {
        if (part(sum_) == 0) continue;
        SlicedSeries series{name, "ns", slices_.start_ns(), slices_.slice_ns()};
        std::int64_t so_far = 0;
        for (const WatchedTime& slice : slices_.values()) series.values.push_back(so_far += part(slice));
        add_series(measured, series);
    }
}

}  // namespace mpiprof
