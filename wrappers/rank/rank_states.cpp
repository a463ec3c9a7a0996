// Keeps the rank's state (wrappers/rundir/rank_state.hpp) up to date in memory. So it is at hand when the
// program is stopped without warning, and costs no file of its own.
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <set>

#include "wrappers/rank/keeper.hpp"
#include "wrappers/rank/polling_work.hpp"
#include "wrappers/rank/thread_survey.hpp"
#include "wrappers/rundir/library_kind.hpp"

namespace mpiprof {
namespace {

using namespace std::chrono_literals;

/// A standstill of this length is saved at once. It doubles each time, so a job with long steps saves few.
constexpr std::chrono::seconds first_saved_standstill{2};

constexpr std::chrono::milliseconds survey_interval{450};
constexpr std::size_t most_threads_in_state = 16;
constexpr std::size_t most_listed_operations = 4096;

std::string function_name(MpiFunction function) {
    const auto number = static_cast<std::size_t>(function);
    return number < mpi_function_names.size() ? std::string{mpi_function_names[number]} : "";
}

/// Where the data or the agreement must come from, whatever algorithm MPI takes.
Need need_of_collective(const MpiOperation& operation, int own_rank) {
    const std::string name = function_name(operation.function);
    const bool is_root = operation.peer == own_rank;
    if (is_one_of(name, {"MPI_Barrier", "MPI_Ibarrier", "MPI_Allreduce", "MPI_Iallreduce", "MPI_Allgather",
                         "MPI_Iallgather", "MPI_Alltoall", "MPI_Ialltoall", "MPI_Comm_split",
                         "MPI_Comm_split_type", "MPI_Comm_dup", "MPI_Comm_create", "MPI_Cart_create",
                         "MPI_Win_create", "MPI_Win_allocate"}) ||
        (is_root && is_one_of(name, {"MPI_Reduce", "MPI_Ireduce", "MPI_Gather", "MPI_Igather"})))
        return Need::all_members;
    const bool is_from_root = is_one_of(name, {"MPI_Bcast", "MPI_Ibcast", "MPI_Scatter", "MPI_Iscatter"});
    return is_from_root && !is_root ? Need::root : Need::some_members;
}

/// Turns one process's operations into those of its state.
class OperationList {
public:
    OperationList(const MpiState& mpi, int own_rank) : own_rank_{own_rank} {
        for (const MpiCommunicator& communicator : mpi.communicators) {
            if (communicator.remote_size != 0) between_groups_.insert(communicator.identity);
        }
        for (const MpiOperation& request : mpi.requests) {
            if (request.kind != OperationKind::receive) continue;
            ++in_channel_[{request.peer, channel_of(request.communicator, request.tag)}];
            ++with_envelope_[{request.peer, request.communicator, request.tag}];
        }
    }

    std::vector<OpenOperation> of(std::span<const MpiOperation> operations) {
        std::vector<OpenOperation> list;
        for (const MpiOperation& operation :
             operations.first(std::min(operations.size(), most_listed_operations))) {
            const auto channel =
                static_cast<std::uint32_t>(channel_of(operation.communicator, operation.tag));
            const Need need = need_of(operation);
            list.push_back({need, operation.peer, operation.tag, operation.members, operation.communicator,
                            channel,
                            need == Need::sender ? messages_needed(operation, channel) : operation.number});
        }
        return list;
    }

private:
    Need need_of(const MpiOperation& operation) const {
        switch (operation.kind) {
            case OperationKind::send: return Need::receiver;
            case OperationKind::receive:
            case OperationKind::probe: return Need::sender;
            case OperationKind::collective:
                return between_groups_.contains(operation.communicator)
                           ? Need::some_members
                           : need_of_collective(operation, own_rank_);
            default: return Need::unknown;
        }
    }

    /// Receives with another tag have taken numbers in the same channel, but their messages may come later.
    std::uint64_t messages_needed(const MpiOperation& receive, std::size_t channel) {
        const std::uint64_t others = in_channel_[{receive.peer, channel}] -
                                     with_envelope_[{receive.peer, receive.communicator, receive.tag}];
        return receive.number > others && receive.peer != own_rank_ ? receive.number - others : 0;
    }

    int own_rank_;
    std::set<std::uint64_t> between_groups_;
    std::map<std::pair<std::int32_t, std::size_t>, std::uint64_t> in_channel_;
    std::map<std::tuple<std::int32_t, std::uint64_t, std::int32_t>, std::uint64_t> with_envelope_;
};

/// By peer and channel.
std::vector<SentMessages> sent_messages(const MpiBlock& block) {
    std::vector<SentMessages> sent;
    for (const auto& [key, next, peer] : block.peers.entries()) {
        for (std::uint32_t channel = 0; key != 0 && channel < channels_of_peer; ++channel) {
            if (const std::uint32_t count = peer.sends.started[channel]; count != 0)
                sent.push_back({static_cast<std::int32_t>(key - 1), channel, count});
        }
    }
    std::ranges::stable_sort(sent, {}, &SentMessages::peer);
    return sent;
}

/// A thread's id as this host sees it, unless it is a further thread in a pid namespace.
pid_t host_thread(const MpiProcess& process, pid_t thread) {
    return thread == 0 || thread == static_cast<pid_t>(process.pid) ? process.host_pid : thread;
}

std::int64_t in_ns(Moment::duration length) {
    return std::max<std::int64_t>(std::chrono::nanoseconds{length}.count(), 0);
}

class RankStates : public Collector {
public:
    RankStates(const ThisRank& rank, ToolContext context, CollectorList& collectors)
        : context_{std::move(context)},
          collectors_{collectors},
          run_{rank.run},
          request_interval_{request_interval(rank.identity.size.value_or(1))},
          asks_server_{rank.identity.local_rank.value_or(0) == 0} {}

    void start(pid_t program) override {
        program_ = program;
        started_ = last_look_ = last_progress_ = last_work_ = std::chrono::steady_clock::now();
        *seen_request_ns_ = request_ns_ = last_request_ns(run_, false).value_or(0);
        next_request_look_ = started_ + request_interval_;
    }

    void tick() override {
        const bool is_requested = has_new_request();
        if (is_requested) is_asked_after_stop_ = collectors_.is_told_to_stop();
        take_state();
        if (is_requested || is_new_standstill()) collectors_.flush_soon();
    }

    void flush() override { take_state(); }

    /// A program that was told to stop may take long for that. Whoever asks then gets the present.
    void save(Record& measured) override {
        const std::optional<RankState>& state =
            before_stop_ && !is_asked_after_stop_ ? before_stop_ : latest_;
        if (state) add_rank_state(measured, *state);
    }

    /// A script tells of a program that was killed with a status above 128.
    void finish(const ProgramEnd& program, RankEnd& /*end*/) override {
        is_asked_after_stop_ = false;
        if (program.stop_signal) keep_state_before_stop();
        if (!program.stop_signal && WIFEXITED(program.status) && WEXITSTATUS(program.status) <= 128)
            latest_.reset();
    }

private:
    /// The file system may stall, so the thread that writes also asks it.
    bool has_new_request() {
        if (const Moment now = std::chrono::steady_clock::now();
            now + tick_interval / 2 >= next_request_look_) {
            next_request_look_ = now + request_interval_;
            collectors_.files().replace("request",
                                        [seen = seen_request_ns_, run = run_, asks = asks_server_] {
                                            if (const auto request_ns = last_request_ns(run, asks))
                                                *seen = *request_ns;
                                        });
        }
        const std::int64_t seen_ns = *seen_request_ns_;
        return std::exchange(request_ns_, seen_ns) != seen_ns;
    }

    bool is_new_standstill() {
        if (!latest_ || is_standstill_saved_ || saved_standstill_ >= context_.flush_interval) return false;
        const std::int64_t still_ns =
            std::max(latest_->idle_ns, std::min(latest_->quiet_ns, latest_->threads.front().call_ns));
        if (still_ns < in_ns(saved_standstill_)) return false;
        saved_standstill_ *= 2;
        return is_standstill_saved_ = true;
    }

    /// The newest that lives. A script may run several in turn.
    const MpiProcess* mpi_process() const {
        if (context_.mpi == nullptr) return nullptr;
        const auto found = std::find_if(context_.mpi->all.rbegin(), context_.mpi->all.rend(),
                                        [](const MpiProcess& process) { return process.block.is_in_use(); });
        return found != context_.mpi->all.rend() ? &*found : nullptr;
    }

    /// Work between two polls ends their loop. So a young loop may be one poll in the middle of a
    /// computation.
    MpiState waits_of(const MpiProcess& process, Moment now) {
        MpiState state = mpi_state(*process.block, now);
        std::erase_if(state.calls, [&](const OpenMpiCall& call) {
            if (call.is_polling && now - call.started < tick_interval) return true;
            const pid_t thread = host_thread(process, call.tid);
            const BetweenPolls between =
                call.is_polling ? polling_.judge(process.host_pid, thread, call, now) : BetweenPolls::nothing;
            if (between == BetweenPolls::nothing) only_waiting_.push_back(thread);
            return between == BetweenPolls::work;
        });
        return state;
    }

    /// A SIGCONT that belongs to the stop may have ended the very standstill that was the reason for it.
    void keep_state_before_stop() {
        if (before_stop_) return;
        const bool was_just_continued =
            before_continue_ && latest_ && latest_->taken_ns - before_continue_->taken_ns < in_ns(2s);
        before_stop_ = was_just_continued ? before_continue_ : latest_;
    }

    /// The last state stays where the program is gone.
    void take_state() {
        if (collectors_.take_continue_signal()) before_continue_ = latest_;
        if (collectors_.is_told_to_stop()) keep_state_before_stop();
        const Moment now = std::chrono::steady_clock::now();
        const MpiProcess* const process = mpi_process();
        only_waiting_.clear();
        const MpiState mpi = process != nullptr ? waits_of(*process, now) : MpiState{};
        const pid_t pid = process != nullptr ? process->host_pid : program_;
        const pid_t main_thread =
            process != nullptr ? host_thread(*process, process->main_thread().tid) : pid;
        if (!threads_ || threads_->process() != pid) {
            threads_.emplace(pid, main_thread, *context_.call_paths);
            note_progress(now);
        }

        const auto main_call = std::ranges::find_if(mpi.calls, &OpenMpiCall::is_of_main_thread);
        const std::optional<ThreadSnapshot> main =
            threads_->look_at(main_thread, main_call != mpi.calls.end() ? &*main_call : nullptr, now);
        if (!main) return;
        follow_progress(mpi, *main, now);

        RankState state{.taken_ns = since_epoch_ns(now),
                        .request_ns = request_ns_,
                        .running_ns = in_ns(now - started_),
                        .quiet_ns = in_ns(now - last_progress_),
                        .idle_ns = in_ns(now - last_work_),
                        .threads = {*main}};
        if (process != nullptr) add_mpi(*process, mpi, now, state);
        if (const auto worker =
                survey_.worker ? threads_->look_at(*survey_.worker, nullptr, now) : std::nullopt)
            state.threads.push_back(*worker);
        for (ThreadSnapshot& thread : state.threads) {
            if (context_.mpi == nullptr && thread.activity == ThreadActivity::computing)
                thread.activity = ThreadActivity::running;
        }
        latest_ = std::move(state);
    }

    void note_progress(Moment now) {
        last_progress_ = last_work_ = now;
        survey_ = {};
        threads_->reset();
        is_standstill_saved_ = false;
    }

    /// A job that was suspended, with this process or without it, gets its time anew.
    void follow_progress(const MpiState& mpi, const ThreadSnapshot& main, Moment now) {
        const bool is_stopped = main.activity == ThreadActivity::stopped;
        const bool is_resumed = (std::exchange(was_stopped_, is_stopped) && !is_stopped) ||
                                now - std::exchange(last_look_, now) > 20 * tick_interval;
        if (std::exchange(progress_, mpi.progress) != mpi.progress || is_resumed) return note_progress(now);
        if (now < next_survey_) return;
        next_survey_ = now + survey_interval;
        survey_ = threads_->survey(main, only_waiting_, now);
        if (survey_.has_worked) last_work_ = now;
    }

    void add_mpi(const MpiProcess& process, const MpiState& mpi, Moment now, RankState& state) {
        const MpiBlock& block = *process.block;
        OperationList operations{mpi, block.world_rank};
        for (const OpenMpiCall& call :
             std::span{mpi.calls}.first(std::min(mpi.calls.size(), most_threads_in_state))) {
            if (!call.is_of_main_thread) {
                const pid_t tid = host_thread(process, call.tid);
                state.threads.push_back(threads_->look_at(tid, &call, now)
                                            .value_or(ThreadSnapshot{.activity = ThreadActivity::mpi}));
            }
            ThreadSnapshot& thread = call.is_of_main_thread ? state.threads.front() : state.threads.back();
            thread.call = function_name(function_of_site(call.site));
            thread.call_ns = in_ns(now - call.started);
            thread.is_polling = call.is_polling;
            thread.has_unknown_operations =
                call.has_unknown_operations || call.operations.size() > most_listed_operations;
            thread.operations = operations.of(call.operations);
        }
        state.is_finalized = block.is_finalized;
        if (block.abi == MpiAbi::not_started || block.abi == MpiAbi::unknown) return;

        // A program may call MPI from several threads without having asked for that.
        const bool has_threads = block.allows_threads || block.threads_used > 1;
        const bool is_quiet = state.quiet_ns > 0;
        state.world_size = static_cast<std::uint32_t>(std::max<int>(block.world_size, 0));
        state.has_free_thread =
            (has_threads && survey_.has_free_thread) || mpi.calls.size() > most_threads_in_state;
        state.has_unseen_messages = block.has_unseen_messages;
        state.has_overflowed =
            block.has_overflowed || !is_quiet || mpi.requests.size() > most_listed_operations;
        if (is_quiet) state.requests = operations.of(mpi.requests);
        if (is_quiet) state.sent = sent_messages(block);
        add_communicators(process, mpi, state);
    }

    void add_communicators(const MpiProcess& process, const MpiState& mpi, RankState& state) const {
        std::set<std::uint64_t> used;
        for (const OpenMpiCall& call : mpi.calls) {
            for (const MpiOperation& operation : call.operations) used.insert(operation.communicator);
        }
        for (const MpiCommunicator& known : mpi.communicators) {
            if (known.identity == unknown_communicator) continue;
            CommunicatorState& communicator =
                state.communicators.emplace_back(CommunicatorState{known.identity, known.collectives});
            if (known.made_at == 0 || !used.contains(known.identity)) continue;
            communicator.made_by = function_name(function_of_site(known.made_at));
            communicator.made_at =
                context_.call_paths->place_of(process.host_pid, return_address_of_site(known.made_at) - 1);
        }
    }

    ToolContext context_;
    CollectorList& collectors_;
    std::filesystem::path run_;
    pid_t program_ = 0;
    Moment started_;

    std::chrono::milliseconds request_interval_;
    bool asks_server_;  ///< one rank of a host does, and the others then find the answer in its cache
    Moment next_request_look_;
    std::shared_ptr<std::atomic<std::int64_t>> seen_request_ns_ =
        std::make_shared<std::atomic<std::int64_t>>();
    std::int64_t request_ns_ = 0;  ///< the one that the states answer

    std::optional<ThreadSurvey> threads_;
    PollingWork polling_{*context_.call_paths};
    std::vector<pid_t>
        only_waiting_;  ///< the threads in MPI, without those that may work between their polls
    Survey survey_;
    Moment next_survey_;
    Moment last_look_;
    Moment last_progress_;
    Moment last_work_;
    std::uint64_t progress_ = 0;
    bool was_stopped_ = false;

    std::optional<RankState> latest_;
    std::optional<RankState> before_continue_;
    std::optional<RankState> before_stop_;
    bool is_asked_after_stop_ = false;
    std::chrono::seconds saved_standstill_ = first_saved_standstill;
    bool is_standstill_saved_ = false;
};

static_assert(OpenOperation::any == any_source && OpenOperation::any == any_tag &&
              OpenOperation::no_peer == unknown_peer && OpenOperation::world == world_communicator);

}  // namespace

std::unique_ptr<Collector> keep_rank_state(const ThisRank& rank, const ToolContext& context,
                                           CollectorList& collectors) {
    return std::make_unique<RankStates>(rank, context, collectors);
}

}  // namespace mpiprof
