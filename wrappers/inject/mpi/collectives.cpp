// Observes collectives, among them those on windows and files, and the calls that make all three.
//
// A rank "sends" what its send buffer contributes, and "receives" what its receive buffer gets, however MPI
// routes the data. MPI_IN_PLACE changes neither.
#include "wrappers/inject/mpi/ledger.hpp"
#include "wrappers/inject/mpi/observers.hpp"

namespace mpiprof {
namespace {

struct Volume {
    std::int64_t sent = 0;
    std::int64_t received = 0;
};

/// One buffer of a call, which has a block for each of some ranks. Nothing is read before it is asked for.
struct Blocks {
    const Call& call;
    const BufferPlaces& places;

    bool is_in_place() const { return call.word(places.address) == mpi().constants().in_place; }

    std::int64_t count(int block) const {
        return places.counts ? call.count(places.counts, static_cast<std::size_t>(block))
                             : call.count(places.count);
    }

    std::int64_t one(int block = 0) const {
        const Word type = places.types
                              ? mpi().handle_at(call.word(places.types), static_cast<std::size_t>(block))
                              : call.word(places.type);
        return mpi().bytes_of(count(block), type);
    }

    /// `missing` has a bit for each of the first blocks that is not used.
    std::int64_t all(int blocks, std::uint64_t missing = 0) const {
        if (!places.counts)
            return blocks > std::popcount(missing) ? one() * (blocks - std::popcount(missing)) : 0;
        std::int64_t sum = 0;
        for (int block = 0; block < blocks; ++block, missing >>= 1) {
            if (missing % 2 == 0) sum += places.types ? one(block) : count(block);
        }
        return places.types ? sum : mpi().bytes_of(sum, call.word(places.type));
    }
};

/// In an inter-communicator, the root's group gives nothing, and only the root takes part.
Volume rooted_volume(const Call& call, const MpiCommunicator& communicator) {
    const Blocks send{call, call.signature.send};
    const Blocks receive{call, call.signature.receive};
    const int root = call.integer(call.signature.root);
    const bool is_root = root == (communicator.remote_size != 0 ? mpi().constants().root : communicator.rank);
    const bool is_leaf = root >= 0;
    // Of the buffer that each rank has, beside the root's.
    const auto own = [&](const Blocks& small, const Blocks& whole) {
        return !is_leaf ? 0 : is_root && small.is_in_place() ? whole.one(root) : small.one();
    };
    switch (call.signature.kind) {
        case MpiKind::broadcast: return {is_root ? send.one() : 0, is_leaf && !is_root ? receive.one() : 0};
        case MpiKind::reduce: return {is_leaf ? send.one() : 0, is_root ? receive.one() : 0};
        case MpiKind::gather: return {own(send, receive), is_root ? receive.all(communicator.peers()) : 0};
        default: return {is_root ? send.all(communicator.peers()) : 0, own(receive, send)};
    }
}

Volume neighbor_volume(const Call& call) {
    const Blocks send{call, call.signature.send};
    const auto [sources, destinations, missing] = mpi().neighbors_in(communicator_handle(call));
    const std::int64_t received = Blocks{call, call.signature.receive}.all(sources, missing);
    if (call.signature.kind == MpiKind::neighbor_all_to_all)
        return {send.all(destinations, missing), received};
    return {destinations > std::popcount(missing) ? send.one() : 0, received};
}

Volume volume_of(const Call& call, const MpiCommunicator& communicator) {
    const Blocks send{call, call.signature.send};
    const Blocks receive{call, call.signature.receive};
    const int peers = communicator.peers();
    switch (call.signature.kind) {
        case MpiKind::all_reduce: {
            const std::int64_t bytes = send.one();
            return {bytes, bytes};
        }
        case MpiKind::all_gather:
            return {send.is_in_place() ? receive.one(communicator.rank) : send.one(), receive.all(peers)};
        case MpiKind::all_to_all:
            return {(send.is_in_place() ? receive : send).all(peers), receive.all(peers)};
        case MpiKind::reduce_scatter: return {receive.all(communicator.size), receive.one(communicator.rank)};
        case MpiKind::neighbor_gather:
        case MpiKind::neighbor_all_to_all: return neighbor_volume(call);
        default: return rooted_volume(call, communicator);
    }
}

bool carries_data(MpiKind kind) {
    return kind != MpiKind::barrier && kind != MpiKind::create && kind != MpiKind::duplicate;
}

/// The communicator, window or file whose members make the call; 0 where it has none.
Word members_handle(const Call& call) {
    const Signature& signature = call.signature;
    if (signature.freed) return handle_behind(call, signature.freed);
    if (!signature.communicator) return 0;
    return signature.is_of_file && !signature.made ? call.word(signature.communicator)
                                                   : communicator_handle(call);
}

bool is_on_communicator(const Call& call) {
    const Signature& signature = call.signature;
    return signature.communicator && call.function != MpiFunction::Win_fence &&
           (!signature.is_of_file || signature.made);
}

MpiOperation number_collective(const Call& call, Word handle) {
    MpiCommunicator* const communicator = known_communicator(handle);
    if (communicator == nullptr) return {};
    MpiOperation collective{.kind = OperationKind::collective,
                            .function = call.function,
                            .members = communicator->size + communicator->remote_size,
                            .communicator = communicator->identity,
                            .number = communicator->collectives += 1,
                            .since = communicator->spans.of_next(call_timer.entered()),
                            .started = call_timer.entered()};
    if (call.signature.root) {
        const int root = call.integer(call.signature.root);
        collective.peer =
            root == mpi().constants().root ? ledger().world_rank : world_rank_of(*communicator, handle, root);
    }
    return collective;
}

/// Persistent collectives may be started in any order, so each is a sequence of its own.
void make_persistent(MpiOperation& collective) {
    if (collective.communicator != unknown_communicator)
        collective.communicator = mix(collective.number, collective.communicator);
    collective.number = 0;
}

void finish_collective(const Call& call, Word handle, MpiOperation& collective, const TypeWatch& types) {
    const MpiCommunicator* const communicator = known_communicator(handle);
    const bool has_volume =
        communicator != nullptr && carries_data(call.signature.kind) && types.are_types_alive();
    const auto [sent, received] = has_volume ? volume_of(call, *communicator) : Volume{};
    if (has_volume) collective.bytes = sent;
    if (call.signature.is_persistent) {
        make_persistent(collective);
    } else if (has_volume) {
        count_bytes(call_timer.tally(), sent, received);
    }
    if (call.signature.request) return add_request(call, collective, received);
    end_collective(collective, handle, sent + received > 0);
}

}  // namespace

MpiOperation begin_collective(const Call& call, Word communicator) {
    const LedgerLock lock;
    return call_timer.shown().operations[0] = number_collective(call, communicator);
}

Word observe_collective(Call& call) {
    const Word handle = members_handle(call);
    MpiOperation collective = begin_collective(call, handle);
    if (call.signature.freed) forget_communicator(handle);
    const TypeWatch types;
    const Word result = run_unobserved(call);
    const LedgerLock lock;
    if (!is_success(result)) {
        MpiCommunicator* const communicator = known_communicator(handle);
        if (communicator != nullptr && collective.number != 0)
            communicator->collectives = collective.number - 1;
        return result;
    }
    if (collective.kind == OperationKind::none && is_on_communicator(call) && adopt_communicator(handle))
        collective = number_collective(call, handle);
    if (call.signature.made) add_made_communicator(call, collective);
    finish_collective(call, handle, collective, types);
    return result;
}

}  // namespace mpiprof
