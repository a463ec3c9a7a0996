// Plays an MPI job on made-up clocks, and records it as the ranks would: exact times of the calls, a thinned
// sample of their instances, and samples of the code.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "resolver/import/kinds.hpp"
#include "resolver/import/run/instance_tallies.hpp"
#include "resolver/import/run/watch_kinds.hpp"
#include "tests/unit/resolver/analysis/profile_sketch.hpp"

namespace mpiprof {

inline constexpr std::int64_t us = 1000;
inline constexpr std::int64_t ms = 1000 * us;

class JobSketch {
public:
    static constexpr std::int64_t period_ns = 4 * ms;

    explicit JobSketch(int size) : ranks_(static_cast<std::size_t>(size)) {}

    std::int64_t latency_ns = 2 * us;
    bool steps_show_running = true;  ///< under perf they do not

    int size() const { return static_cast<int>(ranks_.size()); }

    /// Its clock is ahead by `offset_ns`, and gains `drift` times what passes.
    void move_to_host(int rank, const std::string& host, std::int64_t offset_ns, double drift = 0) {
        at(rank).host = host;
        at(rank).offset_ns = offset_ns;
        at(rank).drift = drift;
    }

    /// `stack` is as for ProfileSketch, below main.
    void work(int rank, const std::string& stack, std::int64_t ns, ThreadState state = ThreadState::running) {
        Player& player = at(rank);
        player.outside_ns += ns;
        for (std::int64_t next_ns = player.next_sample_ns; next_ns < ns; next_ns += period_ns)
            player.samples.push_back({player.now_ns + next_ns + 1, "main;" + stack, state});
        player.next_sample_ns = ((player.next_sample_ns - ns) % period_ns + period_ns) % period_ns;
        player.now_ns += ns;
        (state == ThreadState::file      ? player.io_ns
         : state == ThreadState::running ? player.running_ns
                                         : player.blocked_ns) += ns;
    }

    void wait_for_core(int rank, std::int64_t ns) {
        at(rank).outside_ns += ns;
        at(rank).now_ns += ns;
    }

    /// Between two looks of the keeper, so that only the rank's totals have it.
    void sleep_unseen(int rank, std::int64_t ns) {
        wait_for_core(rank, ns);
        at(rank).blocked_ns += ns;
    }

    /// As in sleeps for which the keeper knows no reason.
    void pass_unmeasured(int rank, std::int64_t ns) {
        wait_for_core(rank, ns);
        at(rank).unmeasured_ns += ns;
    }

    void all_meet(const std::string& call = "MPI_Allreduce") {
        const std::int64_t end_ns = latest_ns() + latency_ns;
        collective(call, true, [&](int /*rank*/) { return end_ns; });
    }

    void broadcast(int root) {
        const std::int64_t sent_ns = at(root).now_ns;
        collective("MPI_Bcast", false,
                   [&](int rank) { return std::max(at(rank).now_ns, sent_ns) + latency_ns; });
    }

    void reduce(int root) {
        const std::int64_t last_ns = latest_ns();
        collective("MPI_Reduce", false,
                   [&](int rank) { return (rank == root ? last_ns : at(rank).now_ns) + latency_ns; });
    }

    /// A call that involves no other rank.
    void call_alone(int rank, const std::string& call, std::int64_t ns) {
        finish(rank, call, at(rank).now_ns + ns, {});
    }

    /// An eager one.
    void send(int from, int to) {
        in_flight_[{from, to}].push_back(at(from).now_ns);
        finish(from, "MPI_Send", at(from).now_ns + us, {{InstanceKind::send, to}});
    }

    /// In one call, of messages that have been sent.
    void receive(int rank, const std::vector<int>& senders) {
        std::int64_t end_ns = at(rank).now_ns;
        std::vector<End> ends;
        for (const int from : senders) {
            std::deque<std::int64_t>& sent = in_flight_[{from, rank}];
            end_ns = std::max(end_ns, sent.front());
            sent.pop_front();
            ends.emplace_back(InstanceKind::receive, from);
        }
        finish(rank, senders.size() == 1 ? "MPI_Recv" : "MPI_Waitall", end_ns + latency_ns, ends);
    }

    void send_synchronously(int from, int to) {
        const std::int64_t end_ns = std::max(at(from).now_ns, at(to).now_ns) + latency_ns;
        finish(from, "MPI_Ssend", end_ns, {{InstanceKind::send, to}});
        finish(to, "MPI_Recv", end_ns, {{InstanceKind::receive, from}});
    }

    /// With the neighbours in a row of ranks.
    void exchange_halos() {
        for (int rank = 0; rank < size(); ++rank) {
            for (const int other : neighbours(rank)) send(rank, other);
        }
        for (int rank = 0; rank < size(); ++rank) receive(rank, neighbours(rank));
    }

    std::int64_t now_ns(int rank) { return at(rank).now_ns - start_ns; }

    /// The job is used up. `adjust` may change each Rank.
    Json report(const View& view = {}, const std::function<void(Rank&)>& adjust = {}) {
        ProfileSketch sketch;
        for (Player& player : ranks_) {
            Rank& rank = record(player, sketch);
            if (adjust) adjust(rank);
        }
        return sketch.report(view);
    }

private:
    static constexpr std::int64_t start_ns = 1000'000 * ms;

    /// The kind, and the peer.
    using End = std::pair<InstanceKind, int>;

    struct Sample {
        std::int64_t ns = 0;
        std::string stack;
        ThreadState state{};
    };

    struct Sequence {
        std::uint64_t count = 0;
        SpanStart spans;
    };

    struct Player {
        std::string host = "node1";
        std::int64_t offset_ns = 0;
        double drift = 0;
        std::int64_t now_ns = start_ns;
        std::int64_t outside_ns = 0;
        std::int64_t running_ns = 0;
        std::int64_t io_ns = 0;
        std::int64_t blocked_ns = 0;
        std::int64_t unmeasured_ns = 0;
        std::int64_t next_sample_ns = period_ns / 2;
        std::vector<Sample> samples;
        std::map<End, Sequence> sequences;
        std::vector<MpiTiming> calls;
        InstanceSample kept{.period_ns = JobSketch::period_ns};
    };

    Player& at(int rank) { return ranks_[static_cast<std::size_t>(rank)]; }
    std::int64_t latest_ns() const { return std::ranges::max_element(ranks_, {}, &Player::now_ns)->now_ns; }

    std::vector<int> neighbours(int rank) const {
        std::vector<int> others{rank - 1, rank + 1};
        std::erase_if(others, [&](int other) { return other < 0 || other >= size(); });
        return others;
    }

    void collective(const std::string& call, bool synchronizes,
                    const std::function<std::int64_t(int)>& end_ns) {
        for (int rank = 0; rank < size(); ++rank)
            finish(rank, call, end_ns(rank), {{InstanceKind::collective, size()}}, synchronizes);
    }

    void finish(int rank, const std::string& call, std::int64_t end_ns, const std::vector<End>& ends,
                bool synchronizes = false) {
        Player& player = at(rank);
        auto timing = std::ranges::find(player.calls, call, &MpiTiming::function);
        if (timing == player.calls.end()) timing = player.calls.insert(timing, {call});
        const std::int64_t call_ns = end_ns - player.now_ns;
        ++timing->calls;
        timing->wall_ns += call_ns;
        for (const End& end : ends) {
            Sequence& sequence = player.sequences[end];
            const ThreadMoment entered{player.now_ns, player.now_ns - start_ns - player.outside_ns};
            const ThreadMoment since =
                sequence.count == 0 ? ThreadMoment{start_ns} : sequence.spans.of_next(entered);
            player.kept.instances.push_back(
                {.kind = end.first,
                 .synchronizes = synchronizes,
                 .site = static_cast<std::uint32_t>(timing - player.calls.begin()),
                 .peer = end.second,
                 .number = ++sequence.count,
                 .left_ns = end_ns,
                 .span_ns = end_ns - since.ns,
                 .request_ns = call_ns,
                 .call_ns = call_ns,
                 .outside_ns = player.outside_ns - (since.ns - start_ns - since.mpi_ns)});
            const ThreadMoment left{end_ns, entered.mpi_ns + call_ns};
            sequence.spans.note_end(since, end.first == InstanceKind::send ? entered : left, synchronizes);
        }
        player.now_ns = end_ns;
    }

    Rank& record(Player& player, ProfileSketch& sketch) {
        Rank& rank = sketch.add_rank();
        rank.host = player.host;
        rank.wall_ns = player.now_ns - start_ns;
        rank.exit_code = 0;
        for (MpiTiming& timing : player.calls) {
            timing.call_site = sketch.location("step");
            add_tally(rank, mpi_tallies, timing);
            add_tally(rank, instance_site_tallies, {timing.function, timing.call_site});
        }
        for (const Sample& sample : player.samples) {
            if (sample.state == ThreadState::running) sketch.spend(sample.stack, period_ns);
        }
        const WatchedTime time{.mpi = player.now_ns - start_ns - player.outside_ns,
                               .on_core = player.running_ns,
                               .core_wait = player.outside_ns - player.running_ns - player.io_ns -
                                            player.blocked_ns - player.unmeasured_ns,
                               .file_wait = player.io_ns,
                               .blocked = player.blocked_ns,
                               .unmeasured = player.unmeasured_ns};
        add_tally(rank, watch_tallies, {.time = time, .cpu_ns = player.running_ns, .is_mpi_timed = true});
        record_instances(player, sketch, rank);
        return rank;
    }

    void record_instances(Player& player, ProfileSketch& sketch, Rank& rank) const {
        std::map<std::pair<std::uint32_t, std::string_view>, std::uint32_t> paths;
        const auto path_of = [&](std::string_view stack) {
            std::uint32_t path = 0;
            for (const std::string_view frame : split(stack, ';')) {
                const auto [known, is_new] = paths.try_emplace({path, frame}, paths.size() + 1);
                if (is_new) add_tally(rank, instance_path_tallies, {path, sketch.location(frame)});
                path = known->second;
            }
            return path;
        };
        if (!steps_show_running) {
            player.kept.period_ns = 0;
            std::erase_if(player.samples,
                          [](const Sample& one) { return one.state == ThreadState::running; });
        }
        thin_instances(player.kept, static_cast<std::uint32_t>(size()));
        for (KeptInstance& one : player.kept.instances) {
            for (auto sample =
                     std::ranges::upper_bound(player.samples, one.left_ns - one.span_ns, {}, &Sample::ns);
                 sample != player.samples.end() && sample->ns <= one.step_end_ns(); ++sample)
                one.step.push_back({path_of(sample->stack), sample->state, period_ns});
            one.left_ns += player.offset_ns + static_cast<std::int64_t>(
                                                  player.drift * static_cast<double>(one.left_ns - start_ns));
        }
        shorten_steps(player.kept, static_cast<std::uint32_t>(size()));
        add_tally(rank, instance_tallies, player.kept);
    }

    std::vector<Player> ranks_;
    std::map<std::pair<int, int>, std::deque<std::int64_t>> in_flight_;
};

}  // namespace mpiprof
