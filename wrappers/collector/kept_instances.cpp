#include "wrappers/collector/kept_instances.hpp"

#include <algorithm>

#include "wrappers/rundir/mpi_block.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t most_history_entries = 6144;
constexpr std::size_t most_step_paths = 8192;
constexpr std::size_t most_instance_sites = 4096;
constexpr std::size_t most_times_of_step = 32;

/// A sample reaches mpiprof-rank up to a tick late, and an instance too.
constexpr std::int64_t sample_delay_ns = 1'000'000'000;

/// The program may have written anything, so the arithmetic must not overflow.
std::int64_t time_between(std::int64_t from_ns, std::int64_t to_ns) {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(to_ns) - static_cast<std::uint64_t>(from_ns));
}

KeptInstance in_short(const MpiInstance& instance) {
    KeptInstance kept{.kind = instance.kind,
                      .is_of_main_thread = instance.is_of_main_thread,
                      .synchronizes = needs_all_members(instance.operation, instance.has_data),
                      .peer = instance.peer,
                      .tag = instance.tag,
                      .communicator = instance.communicator,
                      .number = instance.number,
                      .left_ns = instance.left_ns,
                      .span_ns = time_between(instance.since.ns, instance.left_ns),
                      .request_ns = time_between(instance.started.ns, instance.left_ns),
                      .call_ns = time_between(instance.entered.ns, instance.left_ns)};
    // A polling loop may be older than the request that ends it.
    kept.request_ns = std::max(kept.request_ns, kept.call_ns);
    kept.span_ns = std::max(kept.span_ns, kept.request_ns);
    const ThreadMoment end = instance.kind == InstanceKind::send ? instance.started : instance.entered;
    const std::int64_t outside_ns = time_between(time_between(instance.since.mpi_ns, end.mpi_ns),
                                                 time_between(instance.since.ns, end.ns));
    kept.outside_ns = std::max<std::int64_t>(std::min(outside_ns, kept.span_ns), 0);
    return kept;
}

}  // namespace

void ThreadHistory::add(std::int64_t moment_ns, const PathTime& time) {
    if (entries_.size() >= most_history_entries) join_old_entries();
    entries_.insert(std::ranges::upper_bound(entries_, moment_ns, {}, &Entry::moment_ns), {moment_ns, time});
}

std::vector<PathTime> ThreadHistory::between(std::int64_t from_ns, std::int64_t to_ns) const {
    std::vector<PathTime> times;
    for (auto entry = std::ranges::upper_bound(entries_, from_ns, {}, &Entry::moment_ns);
         entry != entries_.end() && entry->moment_ns <= to_ns; ++entry)
        times.push_back(entry->time);
    return times;
}

std::vector<PathTime*> ThreadHistory::all() {
    std::vector<PathTime*> times;
    for (Entry& entry : entries_) times.push_back(&entry.time);
    return times;
}

/// A draw by their times chooses which of two neighbours stays.
void ThreadHistory::join_old_entries() {
    const std::int64_t recent_ns = entries_.back().moment_ns - 2 * sample_delay_ns;
    for (std::int64_t detail = 128; entries_.size() > most_history_entries * 3 / 4; detail /= 2) {
        std::vector<Entry> joined;
        for (const Entry& entry : entries_) {
            const std::int64_t sum_ns = joined.empty() ? 0 : joined.back().time.ns + entry.time.ns;
            const bool may_join = detail == 0 ? joined.size() > entries_.size() / 2
                                              : sum_ns * detail < recent_ns - entry.moment_ns;
            if (sum_ns <= 0 || !may_join) {
                joined.push_back(entry);
                continue;
            }
            if (std::uniform_int_distribution<std::int64_t>{1, sum_ns}(random_) <= entry.time.ns)
                joined.back() = entry;
            joined.back().time.ns = sum_ns;
        }
        entries_ = std::move(joined);
    }
}

void KeptInstances::take(InstanceRing& ring, std::uint32_t pid, std::uint32_t world_size) {
    world_size_ = std::max(world_size_, world_size);
    for (auto& unread : ring.unread) unread = 0;
    for (std::size_t count = 0; count < InstanceRing::size; ++count, ++ring.read) {
        const InstanceRing::Slot& slot = ring.slots[ring.read % InstanceRing::size];
        if (slot.position.load(std::memory_order_acquire) != ring.read + 1) break;
        keep(slot.instance, pid);
    }
    std::array<std::uint32_t, 2>& levels = lines_.sample.levels;
    for (std::size_t pool = 0; pool < levels.size(); ++pool)
        levels[pool] = std::max(levels[pool], ring.level(pool));
    thin_instances(lines_.sample, world_size_);
    for (std::size_t pool = 0; pool < levels.size(); ++pool) {
        if (levels[pool] > ring.level(pool)) ring.raised[pool] = levels[pool] - lowest_level;
    }
}

void KeptInstances::keep(const MpiInstance& instance, std::uint32_t pid) {
    KeptInstance kept = in_short(instance);
    const auto function = static_cast<std::size_t>(function_of_site(instance.site));
    if (!kept.is_sound() || function >= mpi_function_names.size()) return;

    const std::pair site{pid, instance.site};
    if (!site_numbers_.contains(site)) {
        if (lines_.sites.size() == most_instance_sites) return;
        site_numbers_[site] = static_cast<std::uint32_t>(lines_.sites.size());
        lines_.sites.push_back(
            {pid, std::string{mpi_function_names[function]}, return_address_of_site(instance.site)});
    }
    kept.site = site_numbers_[site];

    // Where a script runs one MPI program after another, each starts with the same communicators and numbers.
    kept.communicator += programs_.try_emplace(pid, programs_.size()).first->second << 48;
    lines_.sample.instances.push_back(std::move(kept));
}

void KeptInstances::take_samples(const CallPaths& paths, Moment now) {
    const auto fresh = std::min<std::size_t>(paths.recent_count() - samples_taken_, paths.recent().size());
    samples_taken_ = paths.recent_count();
    for (std::size_t place = paths.recent().size() - fresh; place < paths.recent().size(); ++place) {
        const PathSample& sample = paths.recent()[place];
        if (sample.is_inferred) continue;  // it may belong to another step
        history_.add(sample.moment.time_since_epoch().count(), {path_of(sample), sample.state, sample.ns});
        std::int64_t& period_ns = lines_.sample.period_ns;
        if (sample.state == ThreadState::running)
            period_ns += period_ns == 0 ? sample.ns : (sample.ns - period_ns) / 16;
    }
    const std::int64_t settled_ns = now.time_since_epoch().count() - sample_delay_ns;
    describe_steps(std::exchange(described_until_ns_, settled_ns), settled_ns);
}

/// Where there is no room for a new path, the time goes to the innermost caller that has one.
std::uint32_t KeptInstances::path_of(const PathSample& sample) {
    std::uint32_t path = 0;
    for (std::size_t depth = sample.stack.size(); depth-- > 0;) {
        const CodePlace place = depth == 0 && sample.function != 0 ? sample.function : sample.stack[depth];
        auto known = path_numbers_.find({path, place});
        if (known == path_numbers_.end()) {
            if (lines_.paths.size() == most_step_paths) break;
            known = path_numbers_.emplace(std::pair{path, place}, lines_.paths.size()).first;
            lines_.paths.push_back({path, place});
        }
        path = known->second;
    }
    return path;
}

void KeptInstances::describe_steps(std::int64_t from_ns, std::int64_t to_ns) {
    for (KeptInstance& kept : lines_.sample.instances) {
        if (!kept.is_of_main_thread || kept.left_ns < from_ns || kept.left_ns >= to_ns) continue;
        kept.step = history_.between(kept.left_ns - kept.span_ns, kept.step_end_ns());
        shorten_step(kept.step, most_times_of_step, static_cast<std::uint64_t>(kept.left_ns));
    }
}

void KeptInstances::save(Record& measured) {
    describe_steps(described_until_ns_, INT64_MAX);
    drop_unused_paths(lines_, history_.all());
    path_numbers_.clear();
    for (std::uint32_t path = 1; path < lines_.paths.size(); ++path)
        path_numbers_[{lines_.paths[path].caller, lines_.paths[path].place}] = path;

    InstanceLines saved = lines_;
    shorten_steps(saved.sample, world_size_);
    drop_unused_paths(saved);
    add_instance_lines(measured, saved);
}

}  // namespace mpiprof
