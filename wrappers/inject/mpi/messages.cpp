// Observes point-to-point and one-sided calls.
#include "wrappers/inject/mpi/ledger.hpp"
#include "wrappers/inject/mpi/observers.hpp"

namespace mpiprof {
namespace {

/// One end of a message, from before the call to after it.
class MessageEnd {
public:
    /// `slot` is its place among the thread's open operations.
    MessageEnd(const Call& call, OperationKind kind, std::size_t slot = 0)
        : call_{call},
          places_{kind == OperationKind::send || kind == OperationKind::one_sided ? call.signature.send
                                                                                  : call.signature.receive},
          handle_{communicator_handle(call)},
          kind_{kind} {
        if (is_void()) [[unlikely]]
            return;
        const LedgerLock lock;
        if (describe() && !call.signature.request) call_timer.shown().operations[slot] = operation;
    }

    /// Whether there is a message. It needs the lock, as all that follows does.
    bool is_accepted(Word result) {
        if (!is_success(result)) give_back_number(operation);
        if (!is_success(result) || is_void()) return false;
        if (operation.kind == OperationKind::none) [[unlikely]]
            describe_late();
        return true;
    }

    /// Of the buffer. MPI_Fetch_and_op has no count.
    std::int64_t bytes() const {
        if (!types_.are_types_alive()) return 0;
        const Place partitions = call_.signature.partitions;
        const std::int64_t count =
            partitions      ? call_.integer(partitions) * static_cast<std::int64_t>(call_.word(places_.count))
            : places_.count ? call_.count(places_.count)
                            : 1;
        return mpi().bytes_of(count, call_.word(places_.type));
    }

    Word communicator() const { return handle_; }

    MpiOperation operation;

private:
    bool is_void() const { return call_.integer(places_.peer) == mpi().constants().proc_null; }

    bool describe() {
        const MpiCommunicator* const communicator = known_communicator(handle_);
        if (communicator == nullptr) [[unlikely]]
            return false;
        const int rank = call_.integer(places_.peer);
        const int tag = places_.tag ? call_.integer(places_.tag) : 0;
        operation.kind = kind_;
        operation.function = call_.function;
        operation.peer =
            rank == mpi().constants().any_source ? any_source : world_rank_of(*communicator, handle_, rank);
        operation.tag = tag == mpi().constants().any_tag ? any_tag : tag;
        operation.members = communicator->size + communicator->remote_size;
        operation.communicator = communicator->identity;
        if (kind_ != OperationKind::one_sided && !call_.signature.is_persistent) start_message(operation);
        return true;
    }

    void describe_late() {
        if (kind_ != OperationKind::one_sided && adopt_communicator(handle_) && describe()) return;
        operation = {.kind = kind_, .function = call_.function};
    }

    const Call& call_;
    const BufferPlaces& places_;
    Word handle_;
    OperationKind kind_;
    TypeWatch types_;
};

/// Only the status tells the size of a message, and the source behind a wildcard.
class OwnStatus {
public:
    explicit OwnStatus(Call& call) {
        if (!call.signature.status) return;
        Word& argument = call.arguments[call.signature.status.index()];
        if (argument == mpi().constants().status_ignore) argument = reinterpret_cast<Word>(&space_);
        address_ = argument;
    }
    OwnStatus(const OwnStatus&) = delete;
    OwnStatus& operator=(const OwnStatus&) = delete;

    ReceivedMessage read() const { return mpi().read_status(address_); }

private:
    StatusSpace space_{};
    Word address_ = 0;
};

void finish_receive(const Call& call, const MessageEnd& message, const OwnStatus& status) {
    if (call.signature.request) return add_request(call, message.operation);
    const ReceivedMessage received = status.read();
    count_bytes(call_timer.tally(), 0, received.bytes);
    end_receive(message.operation, message.communicator(), received);
}

/// A request that stands for no message is no unknown one.
void add_empty_request(const Call& call, Word result) {
    if (call.signature.request && is_success(result)) add_request(call, {});
}

/// MPI_Mprobe takes the message, so it is the receive.
void finish_probe(const Call& call, MessageEnd& probe, const OwnStatus& status, Word result) {
    const LedgerLock lock;
    if (!probe.is_accepted(result)) return;
    if (call.signature.message) {
        probe.operation.kind = OperationKind::receive;
        probe.operation.number = 0;
    }
    end_receive(probe.operation, probe.communicator(), status.read());
}

/// Most polls of a tight loop are described only once they have found something.
Word run_untimed_probe(Call& call) {
    const OwnStatus status{call};
    const Word result = call.run();
    if (!is_success(result) || call.found_nothing()) return result;
    MessageEnd probe{call, OperationKind::probe};
    finish_probe(call, probe, status, result);
    return result;
}

void count_access(MessageCount& count, std::int64_t bytes) {
    count.messages += 1;
    count.bytes += bytes;
}

}  // namespace

Word observe_send(Call& call) {
    MessageEnd message{call, OperationKind::send};
    const Word result = call.run();
    const LedgerLock lock;
    if (!message.is_accepted(result)) {
        add_empty_request(call, result);
        return result;
    }
    if (call.signature.kind == MpiKind::buffered_send) ledger().has_unseen_messages = true;
    message.operation.bytes = message.bytes();
    if (!call.signature.is_persistent) count_send(message.operation);
    call.signature.request ? add_request(call, message.operation) : end_send(message.operation);
    return result;
}

Word observe_receive(Call& call) {
    MessageEnd message{call, OperationKind::receive};
    const OwnStatus status{call};
    const Word result = call.run();
    const LedgerLock lock;
    message.is_accepted(result) ? finish_receive(call, message, status) : add_empty_request(call, result);
    return result;
}

/// The request of MPI_Isendrecv stands for its receive.
Word observe_exchange(Call& call) {
    MessageEnd outgoing{call, OperationKind::send, 0};
    MessageEnd incoming{call, OperationKind::receive, 1};
    const OwnStatus status{call};
    const Word result = call.run();
    const LedgerLock lock;
    if (outgoing.is_accepted(result)) {
        outgoing.operation.bytes = outgoing.bytes();
        count_send(outgoing.operation);
        end_send(outgoing.operation);
        if (call.signature.request) ledger().has_unseen_messages = true;
    }
    incoming.is_accepted(result) ? finish_receive(call, incoming, status) : add_empty_request(call, result);
    return result;
}

Word observe_probe(Call& call) {
    if (!call_timer.is_timed()) return run_untimed_probe(call);
    MessageEnd probe{call, OperationKind::probe};
    const OwnStatus status{call};
    const Word result = call.run();
    if (!is_success(result) || !call.signature.polls || !call.found_nothing())
        finish_probe(call, probe, status, result);
    return result;
}

/// The probe has matched the message, so only its bytes are left to count.
Word observe_matched_receive(Call& call) {
    const OwnStatus status{call};
    const Word result = call.run();
    const LedgerLock lock;
    if (!is_success(result)) return result;
    if (call.signature.request) {
        add_request(call, {.kind = OperationKind::receive, .function = call.function});
    } else if (const ReceivedMessage received = status.read(); received.source >= 0) {
        count_bytes(call_timer.tally(), 0, received.bytes);
    }
    return result;
}

Word observe_one_sided(Call& call) {
    MessageEnd access{call, OperationKind::one_sided};
    const Word result = call.run();
    const LedgerLock lock;
    if (!access.is_accepted(result)) {
        add_empty_request(call, result);
        return result;
    }
    const Place reduction = call.signature.reduction;
    const bool gets = call.signature.kind != MpiKind::put;
    const bool puts = call.signature.kind != MpiKind::get &&
                      !(reduction && mpi().handle(call.word(reduction)) == mpi().constants().no_op);
    const std::int64_t bytes = access.bytes();
    count_bytes(call_timer.tally(), puts ? bytes : 0, gets ? bytes : 0);
    if (MpiPeer* const peer = peer_numbered(access.operation.peer);
        peer != nullptr && call_timer.is_counted()) {
        if (puts) count_access(peer->put, bytes);
        if (gets) count_access(peer->got, bytes);
    }
    if (call.signature.request) add_request(call, access.operation);
    return result;
}

}  // namespace mpiprof
