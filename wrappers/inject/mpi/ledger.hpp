// What the observers share: the library, its communicators, and the books on operations and requests.
// All but mpi() and the lock itself need the lock. What is not inlined takes a Call or an operation by value,
// so that those of a frequent call can stay in registers.
#pragma once

#include <optional>

#include "wrappers/inject/mpi/calls.hpp"
#include "wrappers/inject/mpi/running_mpi.hpp"
#include "wrappers/inject/mpi/timing.hpp"

namespace mpiprof {

struct ObservedMpi {
    std::optional<RunningMpi> library;
    bool allows_threads = false;
    SpinLock lock;
    bool has_world = false;  ///< between MPI_Init and MPI_Finalize
    int sessions = 0;
    Word session_world = 0;  ///< the group of all ranks, for a program without MPI_COMM_WORLD
    std::atomic<std::uint32_t> types_freed{};
};

[[gnu::visibility("hidden")]] extern constinit ObservedMpi observed_mpi;

inline const RunningMpi& mpi() {
    return *observed_mpi.library;  // NOLINT(bugprone-unchecked-optional-access): no observer runs without it
}

inline MpiBlock& ledger() {
    return *mpi_block.load(std::memory_order_relaxed);
}

/// It is never held during the program's call. A program without MPI_THREAD_MULTIPLE has promised to make one
/// call at a time, and needs none.
class LedgerLock {
public:
    LedgerLock() {
        if (is_needed_) observed_mpi.lock.lock();
    }
    LedgerLock(const LedgerLock&) = delete;
    LedgerLock& operator=(const LedgerLock&) = delete;
    ~LedgerLock() {
        if (is_needed_) observed_mpi.lock.unlock();
    }

private:
    bool is_needed_ = observed_mpi.allows_threads;
};

/// Another thread, or a callback, may free a datatype that a call still uses. Then nobody may ask about it.
class TypeWatch {
public:
    bool are_types_alive() const { return freed_ == observed_mpi.types_freed; }

private:
    std::uint32_t freed_ = observed_mpi.types_freed;
};

// communicators.cpp

/// Null for a handle that was not seen being made, which may be anything.
inline MpiCommunicator* known_communicator(Word handle) {
    MpiCommunicator* const found = ledger().communicators.find(handle);
    return found != nullptr && found->size != 0 ? found : nullptr;
}

inline Word communicator_handle(const Call& call) {
    return mpi().handle(call.word(call.signature.communicator));
}

/// What a call makes or frees. The handle of a file is a pointer in every library.
inline Word handle_behind(const Call& call, Place place) {
    if (call.word(place) == 0) return 0;
    return call.signature.is_of_file ? *reinterpret_cast<const Word*>(call.word(place))
                                     : mpi().handle_at(call.word(place));
}

void add_predefined_communicators();

/// For one that MPI has accepted and that was not seen being made, such as that of MPI_Comm_get_parent.
/// Returns whether it is known now.
bool adopt_communicator(Word handle);

/// After a call that has made a communicator, a window or a file, as this operation on its parent.
void add_made_communicator(const Call& call, const MpiOperation& making);

/// It needs no lock.
void forget_communicator(Word handle);

std::int32_t translate_rank(const MpiCommunicator& communicator, Word handle, int rank);

/// The rank in MPI_COMM_WORLD of a peer, or unknown_peer.
inline std::int32_t world_rank_of(const MpiCommunicator& communicator, Word handle, int rank) {
    if (rank < 0 || rank >= communicator.peers()) return unknown_peer;
    return communicator.numbering == 0 ? rank : translate_rank(communicator, handle, rank);
}

/// For identities: any change of either number changes all of the result, which is neither 0 nor 1.
constexpr std::uint64_t mix(std::uint64_t first, std::uint64_t second) {
    std::uint64_t bits = (first ^ first >> 31) * 0xbf58476d1ce4e5b9 + second;
    bits = (bits ^ bits >> 29) * 0x94d049bb133111eb;
    return (bits ^ bits >> 32) | 2;
}

// operations.cpp

/// Null for unknown_peer and any_source, and where there is no room.
MpiPeer* peer_numbered(std::int32_t world_rank);

/// Gives a message its number and its times. One with a wildcard gets no number yet.
void start_message(MpiOperation& message);

/// For an operation that MPI has refused or cancelled.
void give_back_number(MpiOperation message);

void count_send(const MpiOperation& message);

/// Bytes that a call of that site has moved.
void count_bytes(MpiTally& tally, std::int64_t sent, std::int64_t received);

/// These end an operation in the current call.
void end_send(const MpiOperation& message);
void end_receive(MpiOperation message, Word communicator, const ReceivedMessage& received);
void end_collective(const MpiOperation& collective, Word communicator, bool has_data);

/// A request whose completion will not be seen ends where it was started.
void end_unseen_request(const MpiRequest& request);

// collectives.cpp

/// Numbers the call among the collectives of its communicator, and shows it to mpiprof-rank. It takes the
/// lock. Its kind is `none` where the communicator is not known.
MpiOperation begin_collective(const Call& call, Word communicator);

// requests.cpp

/// Keeps the request that the call has made. It is active unless it is persistent.
void add_request(Call call, MpiOperation operation, std::int64_t bytes_to_receive = 0);

void forget_request(Word handle);

void start_requests();

}  // namespace mpiprof
