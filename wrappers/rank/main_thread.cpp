// Chooses the rank's main thread, and looks at it some dozen times a second. wrappers/watch/ledger.hpp has
// the overview.
//
// The main thread is the first thread of the process that calls MPI. Until there is one, it is the program's;
// and where that only waits for another program that it has started, as a script does, it is that one's.
#include <algorithm>

#include "wrappers/collector/amount_series.hpp"
#include "wrappers/collector/call_paths.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rank/collectors.hpp"
#include "wrappers/rank/mpi_processes.hpp"
#include "wrappers/tools/pause_switch.hpp"
#include "wrappers/watch/thread_watch.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t most_named_threads = 64;

std::vector<pid_t> children_of(pid_t process) {
    const std::string number = std::to_string(process);
    KernelFile list{"/proc/" + number + "/task/" + number + "/children"};
    std::vector<pid_t> children;
    for (const std::string_view word : split(list.text(), ' ')) {
        const std::optional<pid_t> child = parse_integer<pid_t>(word);
        const std::optional<ProcessStatus> status = child ? process_status(*child) : std::nullopt;
        if (status && !status->ended) children.push_back(status->pid);
    }
    return children;
}

/// Setting up a container is start-up, and its programs are no part of the rank's profile.
bool is_in_container_runtime(const PathSample& sample, const CallPaths& paths) {
    return std::ranges::any_of(
        sample.stack, [&](CodePlace place) { return is_container_program(base_name(paths.file_of(place))); });
}

class MainThreadWatcher : public Collector {
public:
    explicit MainThreadWatcher(ToolContext context) : context_{std::move(context)} {}

    void start(pid_t program) override {
        root_ = program;
        started_ = last_look_ = std::chrono::steady_clock::now();
        open_account();
        follow(program);
    }

    /// The counters tell all about a thread that only computes and calls MPI.
    bool look() override {
        if (context_.pauses->block().is_paused()) return false;
        const std::int64_t earlier_ns = needing_looks_ns();
        const ThreadWatch::Outcome outcome = watch_until(std::chrono::steady_clock::now(), true);
        if (outcome != ThreadWatch::Outcome::running && mpi_process() == nullptr) follow_worker();
        return needing_looks_ns() - earlier_ns >
               std::chrono::nanoseconds{longest_look_interval}.count() / 200;
    }

    /// The sender waits for the answer, so it is no use to look where it is blocked.
    OwnedDescriptor answer(const Request& request) override {
        const bool is_paused = context_.pauses->block().is_paused();
        if (is_paused != was_paused_) switch_pause(is_paused);
        if (request.kind == RankRequest::enter && !has_entered_ && !record_.is_mpi_timed)
            enter_container(request);
        if (SharedMemory<MpiBlock>::is_asked_for(request)) meet_mpi_process(request);
        return {};
    }

    void finish(const ProgramEnd& program, RankEnd& /*end*/) override {
        if (!was_paused_) watch_until(std::max(program.time, last_look_), false);
    }

    void save(Record& measured) override {
        if (!account_) return;
        if (watch_) watch_->settle(record_);
        account_->fill(record_);
        add_watch_lines(measured, record_);
        account_->add_series_to(measured);
        note_traffic();
        read_bytes_.save(measured, series_names::read_bytes, "bytes");
        written_bytes_.save(measured, series_names::written_bytes, "bytes");
        measured.add(program_start_key, {std::to_string(since_epoch_ns(started_))});
    }

private:
    std::int64_t needing_looks_ns() const { return account_->needing_looks_ns() + record_.mpi_file_wait_ns; }

    void open_account() {
        account_.emplace(started_, [paths = context_.call_paths](const PathSample& sample) {
            if (!is_in_container_runtime(sample, *paths)) paths->add(sample);
        });
    }

    /// Null until the watched process calls MPI.
    const MpiProcess* mpi_process() const {
        if (context_.mpi == nullptr || !watch_) return nullptr;
        const auto& all = context_.mpi->all;
        const auto last = std::find_if(all.rbegin(), all.rend(), [&](const MpiProcess& one) {
            return one.host_pid == watch_->process();
        });
        return last != all.rend() ? &*last : nullptr;
    }

    std::optional<MpiClocks> mpi_clocks(Moment now) const {
        const MpiProcess* const process = mpi_process();
        if (process == nullptr) return std::nullopt;
        const MpiThreadTime time = time_in_mpi(process->main_thread(), now);
        return MpiClocks{time.mpi_ns, time.startup_ns, time_in_file_calls(*process->block, now),
                         time.is_inside, &process->block->outside};
    }

    ThreadWatch::Outcome watch_until(Moment now, bool takes_stack) {
        if (!watch_) {
            account_->add(last_look_, now,
                          {.unmeasured = std::chrono::nanoseconds{now - last_look_}.count()});
            last_look_ = now;
            return ThreadWatch::Outcome::gone;
        }
        const bool owes_traffic = watch_->owes_traffic();
        const auto outcome = watch_->look(now, mpi_clocks(now), takes_stack, *account_, record_);
        if (!owes_traffic) traffic_since_ = last_look_;
        last_look_ = watch_->accounted_until();
        note_traffic();
        if (outcome == ThreadWatch::Outcome::gone) watch_.reset();
        return outcome;
    }

    void note_traffic() {
        if (!record_.traffic) return;
        read_bytes_.reach(record_.traffic->read_bytes, traffic_since_, last_look_);
        written_bytes_.reach(record_.traffic->written_bytes, traffic_since_, last_look_);
    }

    void follow(pid_t process) {
        if (watch_) watch_->settle(record_);
        watch_ = std::make_unique<ThreadWatch>(process, *context_.call_paths, stacks_);
        watch_->restart(last_look_, mpi_clocks(last_look_));
        account_->interrupt();
        const auto number = static_cast<std::uint32_t>(process);
        context_.call_paths->set_main_thread({number, number});
        note_thread(number);
    }

    void note_thread(std::uint32_t thread) {
        std::erase(record_.threads, thread);
        if (record_.threads.size() == most_named_threads) record_.threads.erase(record_.threads.begin());
        record_.threads.push_back(thread);
    }

    /// A script uses next to no CPU time itself.
    bool only_starts_others(pid_t process) const {
        constexpr std::int64_t start_ns = 50'000'000;
        return cpu_time_ns(process) < start_ns + std::chrono::nanoseconds{last_look_ - started_}.count() / 20;
    }

    /// The busiest of those that the process has started, if it does nothing else.
    pid_t worker_under(pid_t process) const {
        if (!only_starts_others(process)) return process;
        std::vector<pid_t> workers = children_of(process);
        for (pid_t& worker : workers) worker = worker_under(worker);
        return workers.empty() ? process : std::ranges::max(workers, {}, cpu_time_ns);
    }

    void follow_worker() {
        if (watch_ && !only_starts_others(watch_->process())) return;
        const pid_t worker = worker_under(root_);
        const std::optional<ProcessStatus> status =
            watch_ && worker == watch_->process() ? std::nullopt : process_status(worker);
        if (status && !status->ended) follow(worker);
    }

    /// Another process that calls MPI while this one does is its helper.
    void meet_mpi_process(const Request& request) {
        const bool is_watched = watch_ && watch_->process() == request.sender;
        if (context_.mpi == nullptr || (!is_watched && mpi_process() != nullptr)) return;
        const bool has_called_before =
            std::ranges::count(context_.mpi->all, request.sender, &MpiProcess::host_pid) > 1;
        record_.is_mpi_timed = true;
        if (is_watched && !has_called_before) return;
        skip_as_startup();
        note_thread(request.own_pid());
        follow(request.sender);
    }

    /// All that came before was the start of the container.
    void enter_container(const Request& request) {
        has_entered_ = true;
        root_ = request.sender;
        open_account();
        if (!was_paused_) last_look_ = started_;
        skip_as_startup();
        note_thread(request.own_pid());
        follow(root_);
        record_.traffic.reset();
    }

    void skip_as_startup() {
        const Moment now = std::chrono::steady_clock::now();
        if (!was_paused_)
            account_->add(last_look_, now, {.startup = std::chrono::nanoseconds{now - last_look_}.count()});
        last_look_ = now;
    }

    /// The pause's own clock says when it began. The tool may have taken a while to stop since then.
    void switch_pause(bool is_paused) {
        was_paused_ = is_paused;
        if (is_paused) {
            const std::chrono::nanoseconds open{context_.pauses->measured_ns() - account_->total_ns()};
            watch_until(last_look_ + std::max(open, std::chrono::nanoseconds{}), false);
            return;
        }
        last_look_ = std::chrono::steady_clock::now();
        account_->interrupt();
        if (watch_) watch_->restart(last_look_, mpi_clocks(last_look_));
    }

    ToolContext context_;
    pid_t root_ = 0;
    Moment started_;
    Moment last_look_;  ///< the account reaches up to here
    bool was_paused_ = context_.pauses->block().is_paused();
    bool has_entered_ = false;
    BlockedStacks stacks_;
    std::unique_ptr<ThreadWatch> watch_;  ///< null while there is no thread to watch
    std::optional<WallAccount> account_;
    WatchRecord record_;
    Moment traffic_since_ = std::chrono::steady_clock::now();
    AmountSeries read_bytes_{std::chrono::steady_clock::now()};
    AmountSeries written_bytes_{std::chrono::steady_clock::now()};
};

}  // namespace

std::unique_ptr<Collector> watch_main_thread(const ToolContext& context) {
    return std::make_unique<MainThreadWatcher>(context);
}

}  // namespace mpiprof
