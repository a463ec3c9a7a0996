#include "resolver/analysis/hangs/counterparts.hpp"

#include <algorithm>

#include "resolver/analysis/waits/waits.hpp"

namespace mpiprof {
namespace {

RankList shared_list(std::vector<RankNumber> ranks) {
    return std::make_shared<const std::vector<RankNumber>>(std::move(ranks));
}

bool agree(std::int32_t one, std::int32_t other) {
    return one == other || one == OpenOperation::any || other == OpenOperation::any;
}

bool is_same_collective(const OpenOperation& one, const OpenOperation& other) {
    return one.need >= Need::all_members && one.communicator == other.communicator &&
           one.number == other.number;
}

/// A wait or a test does not show which collective it is for.
bool names_collective(const std::string& call) {
    return !call.starts_with("MPI_Wait") && !call.starts_with("MPI_Test") && !call.starts_with("MPI_Request");
}

enum class Presence { absent, inside, gone_on };

/// Of a member whose last collectives are this one or later ones. One that is in another function at this
/// place in the order will never take part.
Presence presence_in(const OpenOperation& collective, const std::string& call, const RankState& member) {
    const auto is_it = [&](const OpenOperation& other) { return is_same_collective(other, collective); };
    for (const ThreadSnapshot& thread : member.threads) {
        if (std::ranges::none_of(thread.operations, is_it)) continue;
        const bool differs = thread.call != call && names_collective(thread.call) && names_collective(call);
        return differs ? Presence::absent : Presence::inside;
    }
    return std::ranges::any_of(member.requests, is_it) ? Presence::inside : Presence::gone_on;
}

bool may_hide_messages(const RankWait& rank) {
    return !rank.has_left && rank.state && (rank.state->has_unseen_messages || rank.state->has_overflowed);
}

}  // namespace

bool is_finalizing(const RankState& state) {
    return std::ranges::count(state.threads, "MPI_Finalize", &ThreadSnapshot::call) != 0;
}

Counterparts::Counterparts(std::span<const RankWait> world) : world_{world}, single_ranks_(world.size()) {
    std::vector<RankNumber> not_finalizing;
    for (RankNumber rank = 0; rank < world.size(); ++rank) {
        const std::optional<LocatedState>& state = world[rank].state;
        if (state) add_rank(rank, *state);
        if (!state || !(state->is_finalized || is_finalizing(*state))) not_finalizing.push_back(rank);

        // A rank belongs to the world also where its state does not say so.
        Communicator& all = communicators_[OpenOperation::world];
        if (all.members.size() > rank) continue;
        all.members.push_back(rank);
        all.collectives.push_back(0);
    }
    not_finalizing_ = shared_list(std::move(not_finalizing));
    for (auto& [identity, communicator] : communicators_)
        communicator.shared_members = shared_list(communicator.members);
    for (PostedLists* lists : {&sends_, &receives_}) {
        for (auto& [key, list] : *lists) std::ranges::sort(list);
    }
}

void Counterparts::add_rank(RankNumber rank, const RankState& state) {
    for (const CommunicatorState& own : state.communicators) {
        Communicator& communicator = communicators_[own.identity];
        if (!communicator.members.empty() && communicator.members.back() == rank) continue;
        communicator.members.push_back(rank);
        communicator.collectives.push_back(own.collectives);
        communicator.has_unseen_messages |= may_hide_messages(world_[rank]);
    }
    if (world_[rank].has_left) return;
    for (const OpenOperation& request : state.requests) add_operation(rank, request);
    for (const ThreadSnapshot& thread : state.threads) {
        for (const OpenOperation& operation : thread.operations) add_operation(rank, operation);
    }
}

void Counterparts::add_operation(RankNumber rank, const OpenOperation& operation) {
    const auto own = static_cast<std::int32_t>(rank);
    if (operation.need == Need::receiver)
        sends_[{operation.peer, operation.communicator}].push_back({own, operation.tag});
    if (operation.need == Need::sender)
        receives_[{own, operation.communicator}].push_back({operation.peer, operation.tag});
}

const RankList& Counterparts::only(std::int32_t peer) {
    RankList& list = single_ranks_[static_cast<std::size_t>(peer)];
    if (!list) list = shared_list({static_cast<RankNumber>(peer)});
    return list;
}

/// Whether the peer has sent enough messages that one of them may be for this receive.
std::optional<bool> Counterparts::has_sent(RankNumber receiver, const OpenOperation& receive) const {
    const std::optional<LocatedState>& sender = world_[static_cast<std::size_t>(receive.peer)].state;
    if (receive.number == 0 || !sender || sender->world_size == 0 || sender->has_overflowed)
        return std::nullopt;
    const auto key = [](const SentMessages& sent) { return std::pair{sent.peer, sent.channel}; };
    const std::pair wanted{static_cast<std::int32_t>(receiver), receive.channel};
    const auto found = std::ranges::lower_bound(sender->sent, wanted, {}, key);
    const std::uint32_t count = found != sender->sent.end() && key(*found) == wanted ? found->count : 0;
    return static_cast<std::int32_t>(count - static_cast<std::uint32_t>(receive.number)) >= 0;
}

Hindrance Counterparts::of_send(RankNumber rank, const OpenOperation& send) {
    Hindrance hindrance{only(send.peer)};
    const std::vector<Posted>& receives = receives_[{send.peer, send.communicator}];
    for (const std::int32_t source : {static_cast<std::int32_t>(rank), OpenOperation::any}) {
        for (const std::int32_t tag : {send.tag, OpenOperation::any}) {
            if (std::ranges::binary_search(receives, Posted{source, tag})) hindrance.doubt = Doubt::under_way;
        }
    }
    if (may_hide_messages(world_[static_cast<std::size_t>(send.peer)])) hindrance.doubt = Doubt::under_way;
    return hindrance;
}

Hindrance Counterparts::of_receive(RankNumber rank, const OpenOperation& receive) {
    const std::optional<bool> is_sent = has_sent(rank, receive);
    if (is_sent == false) return {.ranks = only(receive.peer), .is_surely_unfinished = true};
    const std::vector<Posted>& sends = sends_[{rank, receive.communicator}];
    const auto send = std::ranges::lower_bound(sends, Posted{receive.peer, receive.tag});
    const bool is_under_way =
        may_hide_messages(world_[static_cast<std::size_t>(receive.peer)]) ||
        (send != sends.end() && send->source == receive.peer && agree(send->tag, receive.tag));
    return {.ranks = only(receive.peer),
            .may_have_ended = is_sent == true,
            .doubt = is_under_way ? Doubt::under_way : Doubt::none};
}

Hindrance Counterparts::of_wildcard(RankNumber rank, const OpenOperation& receive) {
    const Communicator& communicator = communicators_[receive.communicator];
    Hindrance hindrance{communicator.shared_members};
    const auto has_its_tag = [&](const Posted& send) { return agree(send.tag, receive.tag); };
    if (communicator.has_unseen_messages ||
        std::ranges::any_of(sends_[{rank, receive.communicator}], has_its_tag))
        hindrance.doubt = Doubt::under_way;
    if (std::ssize(communicator.members) != receive.members) hindrance.doubt = Doubt::unknown_operation;
    return hindrance;
}

const Counterparts::Attendance& Counterparts::attendance(const OpenOperation& collective,
                                                         const std::string& call) {
    const auto [known, is_new] = attendances_.try_emplace({collective.communicator, collective.number, call});
    if (!is_new) return known->second;
    const Communicator& communicator = communicators_[collective.communicator];
    std::vector<RankNumber> absent;
    for (std::size_t place = 0; place < communicator.members.size(); ++place) {
        const std::optional<LocatedState>& member = world_[communicator.members[place]].state;
        const Presence presence = member && communicator.collectives[place] >= collective.number
                                      ? presence_in(collective, call, *member)
                                      : Presence::absent;
        if (presence == Presence::absent) absent.push_back(communicator.members[place]);
        if (presence == Presence::inside) ++known->second.inside;
    }
    if (!absent.empty()) known->second.absent = shared_list(std::move(absent));
    return known->second;
}

Hindrance Counterparts::of_collective(const OpenOperation& collective, const std::string& call) {
    const auto& [absent, inside] = attendance(collective, call);
    const bool knows_all = std::ssize(communicators_[collective.communicator].members) == collective.members;
    if (!absent) return {.doubt = knows_all ? Doubt::under_way : Doubt::unknown_operation};
    if (is_mpi_io(call) && call != "MPI_File_open") return {.ranks = absent, .doubt = Doubt::uses_file};
    if (collective.need == Need::all_members)
        return {.ranks = absent, .needs_all = true, .is_surely_unfinished = true};
    if (collective.need == Need::root && is_rank(collective.peer) &&
        std::ranges::binary_search(*absent, static_cast<RankNumber>(collective.peer)))
        return {.ranks = only(collective.peer), .is_surely_unfinished = true};

    // Those inside may just be slow with each other, and then leave without the rest.
    return {.ranks = absent,
            .doubt = !knows_all   ? Doubt::unknown_operation
                     : inside > 1 ? Doubt::under_way
                                  : Doubt::none};
}

Hindrance Counterparts::of(RankNumber rank, const ThreadSnapshot& thread, const OpenOperation& operation) {
    if (operation.communicator != 0) {
        if (operation.need >= Need::all_members && operation.number != 0)
            return of_collective(operation, thread.call);
        if (operation.need == Need::sender && operation.peer == OpenOperation::any)
            return of_wildcard(rank, operation);
        if (operation.need == Need::sender && is_rank(operation.peer)) return of_receive(rank, operation);
        if (operation.need == Need::receiver && is_rank(operation.peer)) return of_send(rank, operation);
    }
    return {.doubt = Doubt::unknown_operation};
}

}  // namespace mpiprof
