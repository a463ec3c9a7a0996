#include "resolver/analysis/waits/matching.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

namespace mpiprof {
namespace {

using Members = std::span<Instance* const>;

/// A member that arrived in this last part of a call explains it, whoever else is missing from the sample.
constexpr double explaining_share = 0.9;

/// Clocks that differ by no more than a network's latency spoil no wait that matters.
constexpr double harmless_error_ns = 20'000;

auto message_key(const Instance& end) {
    return std::tuple{end.kept.kind, end.kept.peer, end.kept.number, end.kept.tag, end.kept.communicator};
}

/// Each rank's instances are sorted by message_key.
const Instance* other_end(const Instance& end, std::span<const std::vector<Instance>> ranks) {
    const KeptInstance& kept = end.kept;
    if (kept.kind == InstanceKind::collective || std::cmp_greater_equal(kept.peer, ranks.size()))
        return nullptr;
    const std::tuple key{kept.kind == InstanceKind::send ? InstanceKind::receive : InstanceKind::send,
                         static_cast<std::int32_t>(end.rank), kept.number, kept.tag, kept.communicator};
    const std::vector<Instance>& of_peer = ranks[static_cast<std::size_t>(kept.peer)];
    const auto found = std::ranges::lower_bound(of_peer, key, {}, message_key);
    return found != of_peer.end() && message_key(*found) == key ? &*found : nullptr;
}

/// The members of each collective, as far as they have kept it.
class Collectives {
public:
    explicit Collectives(std::span<std::vector<Instance>> ranks) {
        for (std::vector<Instance>& instances : ranks) {
            for (Instance& one : instances) {
                if (one.kept.kind == InstanceKind::collective)
                    members_[{one.kept.communicator, one.kept.number}].push_back(&one);
            }
        }
    }

    void for_each(const auto& visit) const {
        for (const auto& [key, members] : members_) visit(Members{members});
    }

private:
    std::map<std::pair<std::uint64_t, std::uint64_t>, std::vector<Instance*>> members_;
};

bool synchronizes(Members members) {
    return std::ranges::all_of(members, [](const Instance* one) { return one->kept.synchronizes; });
}

/// On each host the last to start and the first to leave give the closest bounds. MPI_Finalize waits for all
/// in the common libraries, but it need not.
void add_orders(Members members, HostClocks& clocks) {
    const bool is_certain = synchronizes(members);
    if (!is_certain && !members.front()->ends_mpi) return;
    std::map<HostNumber, std::pair<std::int64_t, std::int64_t>> hosts;
    for (const Instance* const one : members) {
        auto& [started_ns, left_ns] = hosts.try_emplace(one->host, INT64_MIN, INT64_MAX).first->second;
        started_ns = std::max(started_ns, one->kept.started_ns());
        left_ns = std::min(left_ns, one->kept.left_ns);
    }
    const auto& [hub, at_hub] = *hosts.begin();
    for (const auto& [host, at_host] : hosts) {
        clocks.add_order({hub, at_hub.first}, {host, at_host.second}, is_certain);
        clocks.add_order({host, at_host.first}, {hub, at_hub.second}, is_certain);
    }
}

void note_wait(Instance& one, const Instance& late, std::int64_t wait_ns) {
    one.wait_ns = std::clamp<std::int64_t>(wait_ns, 0, one.kept.call_ns);
    one.late = one.wait_ns > 0 && late.rank != one.rank ? &late : nullptr;
    if (one.late == nullptr) one.wait_ns = 0;
}

bool can_compare(const Instance& one, const Instance& other, const HostClocks& clocks) {
    const std::optional<double> error_ns = clocks.error_ns(one.host, other.host);
    return error_ns && *error_ns <= std::max(harmless_error_ns, static_cast<double>(one.kept.call_ns) / 4);
}

/// Many libraries move a message only while both ends are in MPI, so entering the wait is an arrival too.
void match_message(Instance& one, const Instance& other, const HostClocks& clocks) {
    if (!can_compare(one, other, clocks)) return;
    one.match_chance = std::min(one.chance, other.chance);
    const bool needs_start = one.kept.kind != InstanceKind::send;
    if (other.kept.entered_ns() <= one.kept.left_ns) {
        note_wait(one, other, other.kept.entered_ns() - one.kept.entered_ns());
    } else if (needs_start || other.kept.started_ns() <= one.kept.left_ns) {
        note_wait(one, other, other.kept.started_ns() - one.kept.entered_ns());
    }
}

/// The members of a blocking barrier leave it together, so the one with the shortest call came last.
/// This needs no common clock.
void match_by_durations(Members members) {
    const Instance& last =
        *std::ranges::min(members, {}, [](const Instance* one) { return one->kept.call_ns; });
    for (Instance* const one : members) note_wait(*one, last, one->kept.call_ns - last.kept.call_ns);
}

void match_by_arrivals(Members members, const HostClocks& clocks) {
    using Arrived = std::pair<std::int64_t, const Instance*>;
    std::vector<Arrived> arrivals;
    for (const Instance* const one : members) {
        arrivals.emplace_back(one->kept.started_ns(), one);
        if (one->kept.request_ns != one->kept.call_ns) arrivals.emplace_back(one->kept.entered_ns(), one);
    }
    std::ranges::stable_sort(arrivals, {}, &Arrived::first);
    for (Instance* const one : members) {
        // Its own arrival is among those before its end.
        const auto margin_ns = static_cast<std::int64_t>(std::min(
            clocks.error_ns(one->host, arrivals.back().second->host).value_or(0), harmless_error_ns));
        const auto [arrived_ns, last] = *std::prev(
            std::ranges::upper_bound(arrivals, one->kept.left_ns + margin_ns, {}, &Arrived::first));
        note_wait(*one, *last, arrived_ns - one->kept.entered_ns());
    }
}

void match_collective(Members members, const HostClocks& clocks) {
    const bool is_complete = std::cmp_greater_equal(members.size(), members.front()->kept.peer);
    float chance_of_all = is_complete ? 1 : 0;
    double error_ns = 0;
    bool is_linked = true;
    bool blocks = true;
    std::int64_t shortest_ns = INT64_MAX;
    for (const Instance* const one : members) {
        chance_of_all = std::min(chance_of_all, one->chance);
        const std::optional<double> to_first = clocks.error_ns(one->host, members.front()->host);
        is_linked = is_linked && to_first;
        error_ns = std::max(error_ns, to_first.value_or(0));
        blocks = blocks && one->kept.request_ns == one->kept.call_ns;
        shortest_ns = std::min(shortest_ns, one->kept.call_ns);
    }
    const bool uses_durations =
        error_ns > static_cast<double>(shortest_ns) && blocks && synchronizes(members);
    if (!is_linked) return;
    uses_durations ? match_by_durations(members) : match_by_arrivals(members, clocks);

    for (Instance* const one : members) {
        const auto call_ns = static_cast<double>(one->kept.call_ns);
        if (!uses_durations && error_ns > std::max(harmless_error_ns, call_ns / 4)) continue;
        const bool is_explained =
            one->late != nullptr && static_cast<double>(one->wait_ns) >= explaining_share * call_ns;
        one->match_chance = is_explained ? std::min(one->chance, one->late->chance) : chance_of_all;
    }
}

void for_each_message(std::span<std::vector<Instance>> ranks, const auto& visit) {
    for (std::vector<Instance>& instances : ranks) {
        for (Instance& one : instances) {
            if (const Instance* const other = other_end(one, ranks)) visit(one, *other);
        }
    }
}

void set_to_one_clock(std::span<std::vector<Instance>> ranks, const Collectives& collectives,
                      HostClocks& clocks) {
    collectives.for_each([&](Members members) { add_orders(members, clocks); });
    for_each_message(ranks, [&](const Instance& one, const Instance& other) {
        if (other.kept.kind == InstanceKind::send)
            clocks.add_order({other.host, other.kept.started_ns()}, {one.host, one.kept.left_ns});
    });
    clocks.align();
    for (std::vector<Instance>& instances : ranks) {
        for (Instance& one : instances) one.kept.left_ns = clocks.common_ns({one.host, one.kept.left_ns});
    }
}

}  // namespace

double match_instances(std::span<std::vector<Instance>> ranks, std::size_t hosts) {
    for (std::vector<Instance>& instances : ranks) std::ranges::stable_sort(instances, {}, message_key);
    const Collectives collectives{ranks};
    HostClocks clocks{hosts};
    if (hosts > 1) set_to_one_clock(ranks, collectives, clocks);
    collectives.for_each([&](Members members) { match_collective(members, clocks); });
    for_each_message(ranks, [&](Instance& one, const Instance& other) { match_message(one, other, clocks); });
    return clocks.largest_error_ns();
}

}  // namespace mpiprof
