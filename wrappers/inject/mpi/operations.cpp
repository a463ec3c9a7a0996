// Numbers messages, counts their bytes, and offers finished operations to the ring of kept instances.
#include "wrappers/inject/mpi/ledger.hpp"

namespace mpiprof {
namespace {

MpiDirection* direction_of(const MpiOperation& message) {
    MpiPeer* const peer = peer_numbered(message.peer);
    if (peer == nullptr) return nullptr;
    return message.kind == OperationKind::send ? &peer->sends : &peer->receives;
}

/// A probe has the number that the receive will get.
void number(MpiOperation& message, MpiDirection& direction) {
    Shown<std::uint32_t>& last = direction.started[channel_of(message.communicator, message.tag)];
    message.number = std::uint64_t{last} + 1;
    if (message.kind != OperationKind::probe) last += 1;
    message.since = direction.spans.of_next(message.started);
}

InstanceKind instance_kind(OperationKind kind) {
    switch (kind) {
        case OperationKind::send: return InstanceKind::send;
        case OperationKind::receive: return InstanceKind::receive;
        case OperationKind::probe: return InstanceKind::probe;
        default: return InstanceKind::collective;
    }
}

ThreadMoment span_start(const MpiOperation& operation) {
    return operation.since.ns != 0 ? operation.since : ThreadMoment{ledger().init_ended_ns};
}

struct Completion {
    MpiSiteKey site;
    ThreadMoment entered;
    std::int64_t left_ns;
};

[[gnu::cold, gnu::noinline]] void keep_instance(const MpiOperation& operation, bool has_data,
                                                const Completion& end) {
    MpiBlock& block = ledger();
    const InstanceKind kind = instance_kind(operation.kind);
    const ThreadMoment since = span_start(operation);
    if (!block.instances.wants(kind, operation.number, end.left_ns - since.ns)) return;
    const bool is_collective = kind == InstanceKind::collective;
    const bool is_alone = is_collective ? operation.members == 1 : operation.peer == block.world_rank;
    if (is_alone || operation.communicator == unknown_communicator || !call_timer.is_counted()) return;
    block.instances.add({.kind = kind,
                         .is_of_main_thread = call_timer.is_main_thread(),
                         .has_data = has_data,
                         .operation = operation.function,
                         .peer = is_collective ? operation.members : operation.peer,
                         .tag = operation.tag,
                         .communicator = operation.communicator,
                         .number = operation.number,
                         .site = end.site,
                         .since = since,
                         .started = operation.started,
                         .entered = end.entered,
                         .left_ns = end.left_ns});
}

void offer(const MpiOperation& operation, bool has_data, const Completion& end) {
    if (ledger().instances.wants(instance_kind(operation.kind), operation.number,
                                 end.left_ns - operation.since.ns))
        keep_instance(MpiOperation{operation}, has_data, Completion{end});
}

/// Returns the moment.
ThreadMoment end_now(const MpiOperation& operation, bool has_data) {
    const ThreadMoment left = call_timer.left();
    offer(operation, has_data, {call_timer.site(), call_timer.entered(), left.ns});
    return left;
}

/// The communicator may have been freed since the receive began.
[[gnu::noinline]] void resolve_wildcards(MpiOperation& message, Word handle,
                                         const ReceivedMessage& received) {
    const MpiCommunicator* const communicator = known_communicator(handle);
    const bool is_same = communicator != nullptr && communicator->identity == message.communicator;
    if (message.peer == any_source)
        message.peer = is_same ? world_rank_of(*communicator, handle, received.source) : unknown_peer;
    if (message.tag == any_tag) message.tag = received.tag;
}

}  // namespace

MpiPeer* peer_numbered(std::int32_t world_rank) {
    if (world_rank < 0) return nullptr;
    MpiPeer* peer = ledger().peers.find(key_of_peer(world_rank));
    if (peer == nullptr) peer = ledger().peers.insert(key_of_peer(world_rank));
    if (peer == nullptr) ledger().has_overflowed = true;
    return peer;
}

void start_message(MpiOperation& message) {
    message.started = call_timer.entered();
    message.number = 0;
    if (message.tag == any_tag) return;
    if (MpiDirection* const direction = direction_of(message)) number(message, *direction);
}

[[gnu::cold, gnu::noinline]] void give_back_number(MpiOperation message) {
    MpiDirection* const direction = message.number != 0 ? direction_of(message) : nullptr;
    if (direction == nullptr || message.kind == OperationKind::probe) return;
    Shown<std::uint32_t>& last = direction->started[channel_of(message.communicator, message.tag)];
    last = last - 1;
}

void count_bytes(MpiTally& tally, std::int64_t sent, std::int64_t received) {
    call_timer.note_message(std::max(sent, received));
    if (!call_timer.is_counted()) return;
    tally.bytes_sent += sent;
    tally.bytes_received += received;
    tally.sizes[size_class(std::max(sent, received))] += 1;
}

void count_send(const MpiOperation& message) {
    count_bytes(call_timer.tally(), message.bytes, 0);
    MpiPeer* const peer = peer_numbered(message.peer);
    if (peer == nullptr || !call_timer.is_counted()) return;
    peer->sent.messages += 1;
    peer->sent.bytes += message.bytes;
}

/// The next send's span begins where this one started: work before the wait for it delays that send too.
void end_send(const MpiOperation& message) {
    MpiDirection* const direction = direction_of(message);
    if (direction == nullptr) return;
    end_now(message, message.bytes > 0);
    direction->spans.note_end(span_start(message), message.started);
}

void end_receive(MpiOperation message, Word communicator, const ReceivedMessage& received) {
    if (message.number == 0) resolve_wildcards(message, communicator, received);
    MpiDirection* const direction = direction_of(message);
    if (direction == nullptr) return;
    if (message.number == 0) number(message, *direction);
    const ThreadMoment left = end_now(message, received.bytes > 0);
    if (message.kind != OperationKind::probe) direction->spans.note_end(span_start(message), left);
}

void end_collective(const MpiOperation& collective, Word communicator, bool has_data) {
    if (collective.kind != OperationKind::collective) return;
    const ThreadMoment left = end_now(collective, has_data);
    MpiCommunicator* const known = known_communicator(communicator);
    if (known != nullptr && known->identity == collective.communicator)
        known->spans.note_end(span_start(collective), left, needs_all_members(collective.function, has_data));
}

void end_unseen_request(const MpiRequest& request) {
    const MpiOperation& message = request.operation;
    MpiDirection* const direction = message.kind == OperationKind::send ? direction_of(message) : nullptr;
    if (direction == nullptr || !request.is_active) return;
    offer(message, message.bytes > 0, {request.site, message.started, request.start_left_ns});
    if (message.started.ns > direction->spans.last_end_ns())
        direction->spans.note_end(span_start(message), message.started);
}

}  // namespace mpiprof
