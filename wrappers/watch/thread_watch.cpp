#include "wrappers/watch/thread_watch.hpp"

#include <algorithm>

#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

/// A thread that has slept for less since the last look needs no closer one.
constexpr std::int64_t least_seen_sleep_ns = 50'000;

/// The kernel tells a thread's time in it only in steps of this length.
constexpr std::int64_t kernel_time_step_ns = 10'000'000;

/// Limits for the kernel's work on a file.
struct FileWork {
    std::int64_t ns_per_call;
    std::int64_t ns_per_byte;

    std::int64_t ns_for(const FileCalls& calls) const {
        return calls.count * ns_per_call + calls.bytes * ns_per_byte;
    }
};
constexpr FileWork most_file_work{200'000, 10};
constexpr FileWork usual_file_work{5000, 1};

std::filesystem::path folder_of(pid_t process) {
    return "/proc/" + std::to_string(process);
}

ThreadClocks clocks_of(Moment now, const SchedulerCounts& counts, const std::optional<MpiClocks>& mpi) {
    ThreadClocks clocks{.wall = std::chrono::nanoseconds{now.time_since_epoch()}.count(),
                        .on_core = counts.on_core_ns,
                        .core_wait = counts.core_wait_ns,
                        .on_core_outside = counts.on_core_ns};
    if (!mpi) return clocks;
    // The program can overwrite these.
    clocks.mpi = std::clamp<std::int64_t>(mpi->mpi_ns, 0, clocks.wall);
    clocks.startup = std::clamp<std::int64_t>(mpi->startup_ns, 0, clocks.wall);
    clocks.on_core_outside =
        mpi->outside->on_core_ns(clocks.wall, clocks.mpi + clocks.startup, counts.on_core_ns);
    return clocks;
}

std::vector<CodePlace> places_of(const BlockedThread& seen, pid_t process, CallPaths& paths) {
    std::vector<CodePlace> stack = paths.stack_of(process, seen.frames, seen.whole);
    if (seen.omitted != 0 && seen.omitted_at < stack.size())
        stack.insert(stack.begin() + static_cast<std::ptrdiff_t>(seen.omitted_at), marks::calls_left_out);
    return stack;
}

}  // namespace

ThreadWatch::ThreadWatch(pid_t process, CallPaths& paths, BlockedStacks& stacks)
    : process_{process}, paths_{paths}, stacks_{stacks}, files_{folder_of(process), process} {}

void ThreadWatch::restart(Moment now, const std::optional<MpiClocks>& mpi) {
    const SchedulerCounts counts = files_.scheduler_counts().value_or(SchedulerCounts{});
    last_look_ = now;
    clocks_ = clocks_of(now, counts, mpi);
    turns_ = counts.turns;
    process_cpu_ns_ = cpu_time_ns(process_).value_or(0);
    file_call_ns_ = mpi ? mpi->file_call_ns : 0;
    was_asleep_ = slept_in_mpi_ = false;
    last_reason_ = WaitReason::other;
    const std::optional<Transfers> transfers = files_.transfers();
    if (transfers && open_files_) open_files_->skip_to(*transfers);
    if (transfers && !open_files_) open_files_.emplace(folder_of(process_), *transfers);
}

ThreadWatch::Glance ThreadWatch::glance(bool is_in_mpi, bool calls_mpi_io, WatchRecord& record) {
    const char state = files_.status().value_or(ThreadStatus{}).state;
    if (state == 'R' || state == 'Z' || state == 'X' || state == 0) return {};
    if (is_in_mpi && !calls_mpi_io) return {.is_asleep = true};
    const BlockedThread seen = stacks_.look_at(process_, process_);
    if (seen.sight == Sight::forbidden && !is_in_mpi) record.was_forbidden = true;
    // One that has woken meanwhile was still asleep when its counters were read.
    if (seen.sight == Sight::running || seen.sight == Sight::gone) return {.is_asleep = true};
    Wait wait = explain_wait(process_, state, seen.call);
    if (is_in_mpi) return {true, {}, is_file_wait(wait.reason) ? std::optional{wait.file} : std::nullopt};
    const ThreadId thread{static_cast<std::uint32_t>(process_), static_cast<std::uint32_t>(process_)};
    return {true, Sighting{std::move(wait), thread, places_of(seen, process_, paths_)}};
}

ThreadWatch::Outcome ThreadWatch::look(Moment now, const std::optional<MpiClocks>& mpi, bool takes_stack,
                                       WallAccount& account, WatchRecord& record) {
    const std::optional<SchedulerCounts> counts = files_.scheduler_counts();
    const bool has_left_mpi = !mpi && clocks_.mpi + clocks_.startup > 0;  // by exec
    if (!counts || has_left_mpi) {
        close_account(now, mpi, account);
        restart(now, mpi);
        return counts ? Outcome::running : Outcome::gone;
    }
    const ThreadClocks clocks = clocks_of(now, *counts, mpi);
    ThreadClocks passed = clocks.since(clocks_);
    const bool is_in_mpi = mpi && mpi->is_inside;
    const std::int64_t file_call_ns = mpi ? mpi->file_call_ns : 0;
    const std::int64_t mpi_io_ns = std::min(file_call_ns - file_call_ns_, passed.wall);
    const bool may_sleep = passed.wall - passed.on_core - passed.core_wait > least_seen_sleep_ns;
    Glance seen = !takes_stack ? Glance{.is_asleep = true}
                  : may_sleep  ? glance(is_in_mpi, mpi_io_ns > 0, record)
                               : Glance{};
    // It waits for a core, which the kernel counts when it has one. Or it runs where there is no timer tick.
    if (!seen.is_asleep && passed.on_core == 0 && passed.core_wait == 0 && counts->is_exact)
        return Outcome::running;
    if (!counts->is_exact) passed.core_wait = (seen.is_asleep ? 0 : passed.wall) - passed.on_core;

    const bool sleeps_in_mpi = seen.is_asleep && is_in_mpi;
    const SleepEvidence evidence{seen.is_asleep, was_asleep_, sleeps_in_mpi || slept_in_mpi_,
                                 [this] { return has_slept(); }};
    Interval interval{.begin = last_look_,
                      .end = now,
                      .time = ledger_.divide(passed, evidence),
                      .sighting = std::move(seen.sighting),
                      .has_woken = counts->turns != turns_ || passed.on_core != 0,
                      .is_overdue = now - last_look_ > 2 * longest_look_interval};
    add_files(interval, passed.on_core_outside, counts->turns - turns_, mpi_io_ns > 0, record);
    const std::int64_t blocked_ns = account.blocked_without_locks_ns();
    account.add(interval);
    if (have_other_threads_run(passed))
        record.beside_threads_ns += account.blocked_without_locks_ns() - blocked_ns;
    if (mpi_io_ns > 0) {
        // Nothing counts the sleep in MPI by its reason, so this look stands for its whole interval.
        if (seen.mpi_file) record.mpi_file_wait_ns += passed.wall;
        account.add_file_time(seen.mpi_file.value_or(interval.file), mpi_io_ns);
    }
    record.cpu_ns += std::max<std::int64_t>(passed.on_core, 0);

    last_look_ = now;
    clocks_ = clocks;
    turns_ = counts->turns;
    file_call_ns_ = file_call_ns;
    was_asleep_ = seen.is_asleep;
    slept_in_mpi_ = sleeps_in_mpi;
    return seen.is_asleep ? Outcome::blocked : Outcome::running;
}

/// The thread's counters have gone with it, but its time in MPI is still known.
void ThreadWatch::close_account(Moment now, const std::optional<MpiClocks>& mpi, WallAccount& account) {
    const ThreadClocks passed = clocks_of(now, {}, mpi).since(clocks_);
    WatchedTime time{.mpi = std::clamp<std::int64_t>(passed.mpi, 0, passed.wall)};
    time.unmeasured = passed.wall - time.mpi;
    account.add(std::exchange(last_look_, now), now, time);
}

void ThreadWatch::add_files(Interval& interval, std::int64_t on_core_ns, std::int64_t turns,
                            bool calls_mpi_io, WatchRecord& record) {
    const std::optional<Transfers> transfers = open_files_ ? files_.transfers() : std::nullopt;
    if (!transfers || !open_files_) return;
    const Stretch& time = interval.time;
    const WaitReason reason = interval.sighting ? interval.sighting->wait.reason : WaitReason::other;
    const WaitReason earlier = std::exchange(last_reason_, reason);
    const TransferSetting setting{
        .wall_ns = std::chrono::nanoseconds{interval.end - interval.begin}.count(),
        .mpi_ns = time.mpi,
        .is_starting = time.startup > 0,
        .waits_for_file = is_file_wait(reason) || is_file_wait(earlier),
        .waits_for_channel = reason == WaitReason::channel || earlier == WaitReason::channel,
        .calls_mpi_io = calls_mpi_io};
    FileTraffic& traffic = record.traffic ? *record.traffic : record.traffic.emplace();
    const FileCalls calls = open_files_->add_traffic(*transfers, setting, interval.end, traffic);
    interval.hardly_computes = on_core_ns <= (calls.count + 2) * most_file_work.ns_per_call;
    interval.wakes_for_files =
        interval.hardly_computes && time.mpi == 0 && calls.count >= 4 && turns >= calls.count / 2;
    if (calls.count == 0 && !setting.waits_for_file) return;
    interval.file = open_files_->busiest();
    // The kernel's time cannot be divided between MPI-IO and the code around it.
    if (calls_mpi_io) status_ = files_.status().value_or(status_);
    if (time.on_core == 0 || calls_mpi_io) return;
    interval.file_on_core_ns = kernel_time_for(calls, setting.waits_for_file, time.on_core);
}

/// The kernel's time also holds the page faults. Where there are many, the files get only what they usually
/// need.
std::int64_t ThreadWatch::kernel_time_for(const FileCalls& calls, bool waits_for_file,
                                          std::int64_t on_core_ns) {
    const ThreadStatus earlier = std::exchange(status_, files_.status().value_or(status_));
    const bool has_faults = status_.page_faults - earlier.page_faults > calls.count / 4;
    const std::int64_t most_ns = has_faults       ? usual_file_work.ns_for(calls)
                                 : waits_for_file ? on_core_ns
                                                  : most_file_work.ns_for(calls);
    unused_kernel_ns_ += std::max<std::int64_t>(status_.kernel_ns - earlier.kernel_ns, 0);
    const std::int64_t ns = std::min({unused_kernel_ns_, on_core_ns, most_ns});
    unused_kernel_ns_ = has_faults ? 0 : std::min(unused_kernel_ns_ - ns, 2 * kernel_time_step_ns);
    return ns;
}

void ThreadWatch::settle(WatchRecord& record) {
    if (open_files_ && record.traffic) open_files_->settle(*record.traffic);
}

/// On a crowded host, they may have had only a part of a core.
bool ThreadWatch::have_other_threads_run(const ThreadClocks& passed) {
    const std::int64_t earlier_ns = std::exchange(process_cpu_ns_, cpu_time_ns(process_).value_or(0));
    return process_cpu_ns_ - earlier_ns - passed.on_core > passed.wall / 10;
}

bool ThreadWatch::has_slept() {
    const std::int64_t sleeps = files_.sleeps();
    return std::exchange(sleeps_, sleeps) != sleeps;
}

}  // namespace mpiprof
