#include "wrappers/rank/thread_survey.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/library_kind.hpp"
#include "wrappers/watch/wait_reason.hpp"

namespace mpiprof {
namespace {

/// A loop that sleeps and looks again takes less than one part in so many of a core.
constexpr std::int64_t working_part = 10;

/// An older sample does not show where a thread is. Sampling may be paused.
constexpr std::chrono::seconds oldest_sample{2};

/// MPI's own traffic on its pipes stays below this between two surveys.
constexpr std::int64_t least_bytes_in_mpi = 4096;

ThreadActivity activity_in(const Wait& wait) {
    const bool is_named_pipe = wait.file.starts_with('/') && !wait.file.starts_with("/dev/");
    if (is_file_wait(wait.reason) || is_named_pipe) return ThreadActivity::file;
    switch (wait.reason) {
        case WaitReason::sleep: return ThreadActivity::sleep;
        case WaitReason::lock: return ThreadActivity::lock;
        case WaitReason::child: return ThreadActivity::child;
        case WaitReason::channel: return ThreadActivity::input;
        case WaitReason::stopped: return ThreadActivity::stopped;
        default: return ThreadActivity::unknown;
    }
}

bool is_alive(const std::optional<ThreadStatus>& status) {
    return status && status->state != 'Z' && status->state != 'X';
}

/// The sampler may know a file under another number, so only the offsets are compared.
auto find_place(const std::vector<CodePlace>& stack, CodePlace place) {
    return std::ranges::find(stack, offset_of(place), offset_of);
}

std::vector<pid_t> threads_in(const std::filesystem::path& process) {
    std::vector<pid_t> threads;
    std::error_code gone;
    for (std::filesystem::directory_iterator entry{process / "task", gone}, end; entry != end;
         entry.increment(gone))
        threads.push_back(parse_integer<pid_t>(entry->path().filename().native()).value_or(0));
    return threads;
}

/// By the function with which the thread began.
bool is_started_by_mpi(const std::vector<CodePlace>& stack, const CallPaths& paths) {
    for (auto place = stack.rbegin(); place != stack.rend() && *place != marks::lost_callers; ++place) {
        const std::string_view file = paths.file_of(*place);
        if (library_kind(file) != LibraryKind::libc && !base_name(file).starts_with("libmpiprof"))
            return library_kind(file) == LibraryKind::mpi;
    }
    return false;
}

ThreadId id_of(pid_t process, pid_t thread) {
    return {static_cast<std::uint32_t>(process), static_cast<std::uint32_t>(thread)};
}

}  // namespace

ThreadSurvey::ThreadSurvey(pid_t process, pid_t main_thread, CallPaths& paths)
    : process_{process},
      main_thread_{main_thread},
      paths_{paths},
      folder_{"/proc/" + std::to_string(process)},
      main_files_{folder_, main_thread} {}

std::vector<CodePlace> ThreadSurvey::blocked_stack(const BlockedThread& blocked) const {
    std::vector<CodePlace> stack = paths_.stack_of(process_, blocked.frames, blocked.whole);
    if (blocked.omitted > 0 && blocked.omitted_at < stack.size())
        stack.insert(stack.begin() + static_cast<std::ptrdiff_t>(blocked.omitted_at), marks::calls_left_out);
    return stack;
}

/// Of a polling loop, only some samples lie in the call.
std::vector<CodePlace> ThreadSurvey::sampled_stack(pid_t thread, const OpenMpiCall* call, Moment now) const {
    const Moment earliest = call != nullptr ? call->started : now - oldest_sample;
    const CodePlace site =
        call != nullptr ? paths_.place_of(process_, return_address_of_site(call->site) - 1) : 0;
    const auto fits = [&](const PathSample& sample) {
        return sample.thread == id_of(process_, thread) && sample.moment >= earliest &&
               (call != nullptr ? find_place(sample.stack, site) != sample.stack.end()
                                : sample.state == ThreadState::running && module_of(sample.stack.at(0)) != 0);
    };
    const PathSample* const latest = paths_.latest(id_of(process_, thread));
    if (latest != nullptr && !latest->stack.empty() && fits(*latest)) return latest->stack;
    const std::deque<PathSample>& recent = paths_.recent();
    for (auto sample = recent.rbegin(); sample != recent.rend() && sample->moment >= earliest; ++sample) {
        if (!sample->stack.empty() && fits(*sample)) return sample->stack;
    }
    return {};
}

std::optional<ThreadSnapshot> ThreadSurvey::look_at(pid_t thread, const OpenMpiCall* call, Moment now) {
    const auto status = thread == main_thread_ ? main_files_.status() : ThreadFiles{folder_, thread}.status();
    if (!is_alive(status)) return std::nullopt;
    ThreadSnapshot snapshot{static_cast<std::uint32_t>(thread), ThreadActivity::computing};
    const BlockedThread blocked =
        status->state == 'R' ? BlockedThread{Sight::running} : stacks_.look_at(process_, thread);
    if (blocked.sight == Sight::gone) return std::nullopt;
    if (blocked.sight == Sight::running) {
        snapshot.stack = sampled_stack(thread, call, now);
    } else {
        Wait wait = explain_wait(process_, status->state, blocked.call);
        snapshot.activity = activity_in(wait);
        if (snapshot.activity == ThreadActivity::file) snapshot.file = std::move(wait.file);
        snapshot.stack = blocked_stack(blocked);
    }
    if (call != nullptr) {
        if (snapshot.activity != ThreadActivity::file && snapshot.activity != ThreadActivity::stopped)
            snapshot.activity = ThreadActivity::mpi;
        const CodePlace site = paths_.place_of(process_, return_address_of_site(call->site) - 1);
        if (find_place(snapshot.stack, site) == snapshot.stack.end())
            snapshot.stack = sampled_stack(thread, call, now);
        snapshot.stack.erase(snapshot.stack.begin(), find_place(snapshot.stack, site));
        if (snapshot.stack.empty()) snapshot.stack = {site, marks::lost_callers};
    }
    snapshot.is_stack_whole = std::erase(snapshot.stack, marks::lost_callers) == 0;
    return snapshot;
}

/// In a futex without a timeout that no other process can reach, or waiting for the end of a thread.
bool ThreadSurvey::is_parked(const BlockingCall& call) const {
    const auto operation = static_cast<int>(call.arguments[1]);
    const int command = operation & FUTEX_CMD_MASK;
    if (call.number != SYS_futex || (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) ||
        call.arguments[3] != 0)
        return false;
    std::error_code gone;
    const std::string awaited_value = std::to_string(static_cast<pid_t>(call.arguments[2]));
    return (operation & FUTEX_PRIVATE_FLAG) != 0 ||
           std::filesystem::exists(folder_ / "task" / awaited_value, gone);
}

/// A thread that has not run since it was last seen is where it was.
std::optional<ThreadSurvey::Seen> ThreadSurvey::examine(pid_t thread, const Seen* before, Moment now) {
    ThreadFiles files{folder_, thread};
    const std::optional<SchedulerCounts> counts = files.scheduler_counts();
    const std::optional<ThreadStatus> status = files.status();
    if (!counts || !is_alive(status)) return std::nullopt;
    const bool has_rested = before != nullptr && status->state != 'R' &&
                            counts->turns == before->counts.turns &&
                            counts->on_core_ns == before->counts.on_core_ns;
    if (has_rested) return *before;

    const BlockedThread blocked = stacks_.look_at(process_, thread);
    const bool is_running = blocked.sight == Sight::running;
    const std::vector<CodePlace> stack =
        is_running ? sampled_stack(thread, nullptr, now) : blocked_stack(blocked);
    return Seen{.counts = *counts,
                .is_helper = (before != nullptr && before->is_helper) || is_started_by_mpi(stack, paths_),
                .is_parked = blocked.call && is_parked(*blocked.call),
                .is_ready = status->state == 'R',
                .uses_file = !is_running && activity_in(explain_wait(process_, status->state,
                                                                     blocked.call)) == ThreadActivity::file};
}

/// Under OMP_WAIT_POLICY=active, idle threads never sleep.
bool ThreadSurvey::spins_in_openmp(pid_t thread) const {
    const PathSample* const sample = paths_.latest(id_of(process_, thread));
    if (sample == nullptr) return false;
    for (const CodePlace place : sample->stack) {
        const LibraryKind kind = library_kind(paths_.file_of(place));
        if (kind != LibraryKind::libc) return kind == LibraryKind::openmp;
    }
    return false;
}

bool ThreadSurvey::have_bytes_moved(bool is_in_mpi) {
    const Transfers transfers = main_files_.transfers().value_or(Transfers{});
    const std::int64_t bytes = transfers[inward].bytes + transfers[outward].bytes;
    return bytes - std::exchange(moved_bytes_, bytes) >= (is_in_mpi ? least_bytes_in_mpi : 1);
}

/// Those of a script, and children that the program waits for. A new one is a sign of life too.
bool ThreadSurvey::have_other_processes_worked(std::int64_t least_ns) {
    bool have_worked = false;
    const std::map<pid_t, std::int64_t> before = std::exchange(others_cpu_ns_, {});
    for (const pid_t other : descendants_in_other_groups()) {
        const std::optional<std::int64_t> used_ns = other != process_ ? cpu_time_ns(other) : std::nullopt;
        if (!used_ns) continue;
        const std::int64_t cpu_ns = others_cpu_ns_[other] = *used_ns;
        const char state =
            ThreadFiles{"/proc/" + std::to_string(other), other}.status().value_or(ThreadStatus{}).state;
        have_worked = have_worked || state == 'R' || state == 'D' || !before.contains(other) ||
                      cpu_ns - before.at(other) >= least_ns;
    }
    return have_worked;
}

Survey ThreadSurvey::survey(const ThreadSnapshot& main_thread, const std::vector<pid_t>& in_mpi, Moment now) {
    const std::optional<Moment> last = std::exchange(last_survey_, now);
    const std::int64_t least_ns = std::chrono::nanoseconds{now - last.value_or(now)}.count() / working_part;
    const bool is_main_in_mpi = std::ranges::count(in_mpi, main_thread_) != 0;
    Survey survey{.has_worked = (have_bytes_moved(is_main_in_mpi) && last) ||
                                main_thread.activity == ThreadActivity::file,
                  .has_free_thread = !last};

    std::map<pid_t, Seen> earlier = std::exchange(seen_, {});
    std::vector<pid_t> threads = threads_in(folder_);
    std::stable_partition(threads.begin(), threads.end(),
                          [this](pid_t thread) { return thread == main_thread_; });
    for (const pid_t thread : threads) {
        if (std::ranges::count(in_mpi, thread) != 0) continue;
        const Seen* const before = last && earlier.contains(thread) ? &earlier.at(thread) : nullptr;
        const std::optional<Seen> seen = examine(thread, before, now);
        if (seen) seen_[thread] = *seen;
        if (seen && seen->is_helper) continue;
        const bool is_unchanged = seen && before != nullptr && seen->counts.turns == before->counts.turns;
        survey.has_free_thread = survey.has_free_thread || !is_unchanged || !seen->is_parked;
        if (!seen || !has_worked(*seen, before, least_ns) ||
            (thread != main_thread_ && spins_in_openmp(thread)))
            continue;
        survey.has_worked = true;
        if (thread != main_thread_) survey.worker = thread;
        survey.has_free_thread = true;
        break;
    }
    if (!survey.has_worked && !is_main_in_mpi) survey.has_worked = have_other_processes_worked(least_ns);
    return survey;
}

/// The kernel counts a wait for a core only when it ends, so a thread that is ready at both looks has worked.
bool ThreadSurvey::has_worked(const Seen& seen, const Seen* before, std::int64_t least_ns) {
    if (seen.uses_file || (seen.is_ready && (before == nullptr || before->is_ready))) return true;
    const auto busy_ns = [](const Seen& one) { return one.counts.on_core_ns + one.counts.core_wait_ns; };
    return before != nullptr && busy_ns(seen) - busy_ns(*before) >= least_ns;
}

}  // namespace mpiprof
