// The proof of a deadlock. Every rank that could possibly go on is set free, and so is every rank that those
// could set free in turn. What is left can never go on. Whatever is not known counts as free.
#include "resolver/analysis/hangs/standstill.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "resolver/analysis/hangs/counterparts.hpp"

namespace mpiprof {
namespace {

/// Nodes that become free when enough of their inputs are. Its work is linear in the number of edges.
class WaitGraph {
public:
    using Node = std::size_t;

    /// The first nodes are the ranks. Each needs one input.
    explicit WaitGraph(std::size_t ranks) : missing_(ranks, 1), dependents_(ranks) {}

    Node add(std::span<const Node> inputs, bool needs_all) {
        const Node node = missing_.size();
        missing_.push_back(needs_all ? inputs.size() : 1);
        dependents_.emplace_back();
        for (const Node input : inputs) connect(input, node);
        return node;
    }

    /// One node for each list, however many ranks wait for it.
    Node add(const RankList& ranks, bool needs_all) {
        const auto [known, is_new] = lists_.try_emplace({ranks, needs_all});
        if (is_new) known->second = add(std::vector<Node>{ranks->begin(), ranks->end()}, needs_all);
        return known->second;
    }

    void connect(Node input, Node node) { dependents_[input].push_back(node); }
    void set_free(Node node) { missing_[node] = 0; }
    bool is_free(Node node) const { return missing_[node] == 0; }

    void spread_freedom() {
        std::vector<Node> freed;
        for (Node node = 0; node < missing_.size(); ++node) {
            if (is_free(node)) freed.push_back(node);
        }
        while (!freed.empty()) {
            const Node node = freed.back();
            freed.pop_back();
            for (const Node dependent : dependents_[node]) {
                if (!is_free(dependent) && --missing_[dependent] == 0) freed.push_back(dependent);
            }
        }
    }

private:
    std::vector<std::size_t> missing_;
    std::vector<std::vector<Node>> dependents_;
    std::map<std::pair<RankList, bool>, Node> lists_;
};

bool has_ended_by_itself(const Rank& rank) {
    return rank.exit_code && !rank.stop_signal;
}

/// The time in which a rank is known to have stood where its state shows it, once its calls had settled.
std::pair<std::int64_t, std::int64_t> known_period(const RankWait& rank) {
    if (!rank.state) return {std::min(rank.rank->ended_ns, INT64_MAX / 2) + settling_ns, INT64_MAX};
    const std::int64_t taken_ns = rank.state->taken_ns;
    if (rank.has_left) return {taken_ns - rank.state->quiet_ns + settling_ns, INT64_MAX};
    return {taken_ns - rank.waited_ns() + settling_ns, taken_ns};
}

/// States of different moments could show a cycle that never was. This is the moment that most of them cover.
std::int64_t common_moment(std::span<const RankWait> world) {
    std::vector<std::pair<std::int64_t, bool>> borders;
    for (const RankWait& rank : world) {
        if (!rank.state && !rank.has_left) continue;
        if (const auto [from, to] = known_period(rank); from <= to)
            borders.insert(borders.end(), {{from, false}, {to, true}});
    }
    std::ranges::sort(borders);
    std::pair<int, std::int64_t> best;
    for (int covering = 0; const auto& [moment, is_end] : borders)
        best = std::max(best, {covering += is_end ? -1 : 1, moment});
    return best.second;
}

/// Such a call returns when one of its operations has completed.
bool needs_only_one(const ThreadSnapshot& thread) {
    return thread.call.ends_with("any") || thread.call.ends_with("some");
}

/// The hindrances that keep a call from returning. Of a call with several operations, MPI does not show which
/// have completed. If some are surely unfinished, those are enough; else any one may be the last.
struct Blockage {
    std::vector<Hindrance> hindrances;  ///< one for each operation
    bool needs_all = false;             ///< of those that have ranks
    Doubt doubt = Doubt::none;
};

Blockage blockage_of(RankNumber rank, const ThreadSnapshot& thread, Counterparts& counterparts) {
    Blockage blockage;
    std::vector<Hindrance>& hindrances = blockage.hindrances;
    for (const OpenOperation& operation : thread.operations)
        hindrances.push_back(counterparts.of(rank, thread, operation));
    if (thread.call == "MPI_Finalize") hindrances = {{.ranks = counterparts.not_finalizing()}};

    blockage.needs_all =
        !needs_only_one(thread) && std::ranges::any_of(hindrances, &Hindrance::is_surely_unfinished);
    if (!blockage.needs_all && (hindrances.empty() || thread.has_unknown_operations))
        blockage.doubt = Doubt::unknown_operation;
    for (Hindrance& hindrance : hindrances) {
        if (blockage.needs_all && !hindrance.is_surely_unfinished) hindrance = {};
        blockage.doubt = std::max(blockage.doubt, hindrance.doubt);
    }
    if (thread.is_polling) blockage.doubt = Doubt::polls;
    return blockage;
}

/// A receive that may have its message is no reason to wait, as long as there is another.
std::vector<RankList> likely_awaited(const Blockage& blockage) {
    const bool all_may_have_ended = std::ranges::all_of(blockage.hindrances, &Hindrance::may_have_ended);
    std::vector<RankList> lists;
    for (const Hindrance& hindrance : blockage.hindrances) {
        const bool counts = hindrance.ranks && !hindrance.ranks->empty();
        lists.push_back(counts && (all_may_have_ended || !hindrance.may_have_ended) ? hindrance.ranks
                                                                                    : nullptr);
    }
    return lists;
}

class DeadlockProof {
public:
    DeadlockProof(std::span<RankWait> world, Moments moments)
        : world_{world}, counterparts_{world}, graph_{world.size()} {
        if (moments == Moments::must_overlap) moment_ = common_moment(world);
    }

    void mark_stuck_ranks() {
        for (RankNumber number = 0; number < world_.size(); ++number) add_rank(number, world_[number]);
        graph_.spread_freedom();
        for (RankNumber number = 0; number < world_.size(); ++number)
            world_[number].is_stuck = !graph_.is_free(number) && !world_[number].has_left;
    }

private:
    bool covers_moment(const RankWait& rank) const {
        const auto [from, to] = known_period(rank);
        return from <= moment_.value_or(from) && moment_.value_or(from) <= to;
    }

    void add_rank(RankNumber number, RankWait& rank) {
        if (rank.has_left && covers_moment(rank)) return;
        if (rank.has_left || !rank.state || rank.state->world_size != world_.size()) {
            rank.doubt = Doubt::unknown_operation;
            return graph_.set_free(number);
        }
        for (const ThreadSnapshot& thread : rank.state->threads) add_thread(number, rank, thread);
        if (rank.state->has_free_thread && !is_finalizing(*rank.state)) rank.doubt = Doubt::free_thread;
        if (rank.doubt == Doubt::none && !covers_moment(rank)) rank.doubt = Doubt::other_moment;
        if (rank.doubt != Doubt::none) graph_.set_free(number);
    }

    void add_thread(RankNumber number, RankWait& rank, const ThreadSnapshot& thread) {
        std::vector<RankList>& awaited = rank.awaited.emplace_back();
        if (thread.activity == ThreadActivity::stopped) rank.doubt = Doubt::is_stopped;
        if (thread.call.empty() || rank.doubt == Doubt::is_stopped) return;
        const Blockage blockage = blockage_of(number, thread, counterparts_);
        awaited = likely_awaited(blockage);
        // Whenever MPI_Finalize returns, the rank will complete nobody's operation.
        if (thread.call == "MPI_Finalize") return;
        rank.doubt = std::max(rank.doubt, blockage.doubt);
        std::vector<WaitGraph::Node> inputs;
        for (const Hindrance& hindrance : blockage.hindrances) {
            if (hindrance.ranks) inputs.push_back(graph_.add(hindrance.ranks, hindrance.needs_all));
        }
        graph_.connect(graph_.add(inputs, blockage.needs_all), number);
    }

    std::span<RankWait> world_;
    Counterparts counterparts_;
    WaitGraph graph_;
    std::optional<std::int64_t> moment_;
};

/// A rank in MPI_Finalize was taken as stuck, since it helps nobody. It really is only if another rank is
/// too.
void free_finalizing_ranks(std::span<RankWait> world) {
    const auto finalizes = [](const RankWait& rank) { return rank.state && is_finalizing(*rank.state); };
    if (std::ranges::any_of(world, [&](const RankWait& rank) { return rank.is_stuck && !finalizes(rank); }))
        return;
    for (RankWait& rank : world) rank.is_stuck = false;
}

/// For each stuck rank, one stuck rank that it waits for: itself only where nobody else could help.
std::vector<std::optional<RankNumber>> stuck_successors(std::span<const RankWait> world) {
    std::map<RankList, std::vector<RankNumber>> first_two;
    const auto candidates = [&](const RankList& list) -> const std::vector<RankNumber>& {
        const auto [known, is_new] = first_two.try_emplace(list);
        for (auto rank = list->begin(); is_new && rank != list->end() && known->second.size() < 2; ++rank) {
            if (world[*rank].is_stuck) known->second.push_back(*rank);
        }
        return known->second;
    };
    std::vector<std::optional<RankNumber>> successors(world.size());
    for (RankNumber number = 0; number < world.size(); ++number) {
        if (!world[number].is_stuck) continue;
        std::optional<RankNumber>& next = successors[number];
        for (const RankList& list : world[number].awaited_lists()) {
            for (const RankNumber other : candidates(list)) {
                if (other != number ? next.value_or(number) == number : !next && list->size() == 1)
                    next = other;
            }
        }
    }
    return successors;
}

/// It starts at its lowest rank.
std::vector<RankNumber> find_cycle(const std::vector<std::optional<RankNumber>>& successors) {
    std::vector<bool> is_seen(successors.size());
    for (RankNumber start = 0; start < successors.size(); ++start) {
        std::vector<RankNumber> path;
        std::optional<RankNumber> next = start;
        for (; next && !is_seen[*next]; next = successors[*next]) {
            is_seen[*next] = true;
            path.push_back(*next);
        }
        path.erase(path.begin(), next ? std::ranges::find(path, *next) : path.end());
        if (path.empty()) continue;
        std::rotate(path.begin(), std::ranges::min_element(path), path.end());
        return path;
    }
    return {};
}

std::vector<RankNumber> awaited_ranks(std::span<const RankWait> world) {
    std::set<RankList> lists;
    for (const RankWait& rank : world) {
        if (!rank.waits_for_ranks()) continue;
        const std::vector<RankList> own = rank.awaited_lists();
        lists.insert(own.begin(), own.end());
    }
    std::set<RankNumber> awaited;
    for (const RankList& list : lists) awaited.insert(list->begin(), list->end());
    std::erase_if(awaited, [&](RankNumber rank) { return world[rank].waits_for_ranks(); });
    return {awaited.begin(), awaited.end()};
}

std::optional<std::int64_t> idle_time(std::span<const RankWait> ranks) {
    std::optional<std::int64_t> least;
    for (const RankWait& rank : ranks) {
        if (!rank.state && !rank.has_left) return std::nullopt;
        if (!rank.state) continue;
        least = std::min(least.value_or(INT64_MAX), rank.idle_ns());
    }
    return least;
}

}  // namespace

std::int64_t RankWait::waited_ns() const {
    if (!state) return 0;
    std::optional<std::int64_t> shortest;
    for (const ThreadSnapshot& thread : state->threads) {
        if (!thread.call.empty()) shortest = std::min(shortest.value_or(state->quiet_ns), thread.call_ns);
    }
    return shortest.value_or(0);
}

/// What the other threads of a stuck rank do can lead nowhere.
std::int64_t RankWait::idle_ns() const {
    return is_stuck ? waited_ns() : state ? state->idle_ns : 0;
}

std::vector<RankList> RankWait::awaited_lists() const {
    std::vector<RankList> lists;
    for (const std::vector<RankList>& of_thread : awaited)
        lists.insert(lists.end(), of_thread.begin(), of_thread.end());
    std::erase(lists, nullptr);
    return lists;
}

bool RankWait::waits_for_ranks() const {
    // A thread may listen for messages all the time, while the main thread does what the others wait for.
    const auto is_main_in_mpi = [this] { return state && !state->threads.front().call.empty(); };
    return waited_ns() >= settling_ns && (is_stuck || is_main_in_mpi() || doubt != Doubt::free_thread) &&
           std::ranges::any_of(awaited, [](const std::vector<RankList>& lists) {
               return std::ranges::count(lists, nullptr) < std::ssize(lists);
           });
}

const RankWait* Standstill::find(RankNumber number) const {
    const auto found =
        std::ranges::lower_bound(ranks, number, {}, [](const RankWait& rank) { return rank.rank->number; });
    return found != ranks.end() && found->rank->number == number ? &*found : nullptr;
}

Standstill find_standstill(const Table<Rank>& ranks, Moments moments) {
    Standstill standstill;
    std::size_t world_size = 0;
    for (const Rank& rank : ranks) {
        RankWait& wait = standstill.ranks.emplace_back(RankWait{&rank, state_of(rank)});
        wait.has_left = wait.state ? wait.state->is_finalized : has_ended_by_itself(rank);
        if (rank.number == world_size && !rank.spawned_by) ++world_size;
    }
    const std::span world = std::span{standstill.ranks}.first(world_size);
    DeadlockProof{world, moments}.mark_stuck_ranks();
    free_finalizing_ranks(world);
    for (const RankWait& rank : world) {
        if (rank.is_stuck) standstill.stuck.push_back(rank.rank->number);
        if (rank.waits_for_ranks()) standstill.waiting.push_back(rank.rank->number);
    }
    standstill.deadlock = find_cycle(stuck_successors(world));
    standstill.awaited = awaited_ranks(world);
    standstill.idle_ns = idle_time(standstill.ranks);
    return standstill;
}

}  // namespace mpiprof
