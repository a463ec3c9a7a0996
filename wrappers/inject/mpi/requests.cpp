// Follows requests from the call that makes them to the one that completes them.
//
// A handle is no identity. MPI uses it again as soon as it is free, and gives one and the same to all sends
// that were complete at once.
#include <sys/mman.h>

#include <utility>

#include "wrappers/inject/mpi/ledger.hpp"
#include "wrappers/inject/mpi/observers.hpp"
#include "wrappers/inject/runtime/runtime.hpp"

namespace mpiprof {
namespace {

/// Another thread may get a handle between the end of a wait and its bookkeeping. The old request moves here.
constexpr std::uint64_t displaced(Word handle) {
    return ~handle;
}

void activate(MpiRequest& request) {
    request.is_active = true;
    request.site = call_timer.site();
    request.tally = reinterpret_cast<Word>(&call_timer.tally());
    request.start_left_ns = call_timer.left().ns;
}

void make_way(Word handle, const MpiRequest& old) {
    auto& requests = ledger().requests;
    const bool may_be_awaited = observed_mpi.allows_threads && old.operation.kind != OperationKind::send;
    if (!may_be_awaited) return end_unseen_request(old);
    requests.erase(displaced(handle));
    requests.insert(displaced(handle), old);
}

void start_persistent(MpiRequest& request) {
    MpiOperation& operation = request.operation;
    activate(request);
    if (operation.kind == OperationKind::collective) {
        ++operation.number;
        operation.started = call_timer.entered();
        if (operation.bytes >= 0) count_bytes(call_timer.tally(), operation.bytes, request.bytes_to_receive);
    } else if (operation.kind != OperationKind::none) {
        start_message(operation);
        if (operation.kind == OperationKind::send) count_send(operation);
    }
}

/// The bytes belong to the site that started the receive, and so does the time that this took.
void complete_receive(const MpiRequest& request, Word status) {
    const ReceivedMessage received = mpi().read_status(status);
    if (received.was_cancelled) return give_back_number(request.operation);
    MpiTally& tally = *reinterpret_cast<MpiTally*>(request.tally);
    count_bytes(tally, 0, received.bytes);
    if (!request.is_persistent && received.bytes <= largest_small_message && call_timer.is_counted())
        tally.small_ns +=
            std::min(request.start_left_ns - request.operation.started.ns, longest_small_call_ns);
    end_receive(request.operation, request.communicator_handle, received);
}

void complete(MpiRequest& request, Word status) {
    MpiOperation& operation = request.operation;
    request.is_active = false;
    if (operation.kind == OperationKind::receive) {
        complete_receive(request, status);
    } else if (operation.kind == OperationKind::send) {
        call_timer.note_message(operation.bytes);
        end_send(operation);
    } else if (operation.kind == OperationKind::collective) {
        if (operation.bytes >= 0)
            call_timer.note_message(std::max(operation.bytes, request.bytes_to_receive));
        end_collective(operation, request.communicator_handle,
                       operation.bytes > 0 || request.bytes_to_receive > 0);
        operation.since = call_timer.left();
    }
}

/// Returns false for a request that had nothing left to complete.
bool complete(Word handle, Word status) {
    if (handle == mpi().constants().request_null) return false;
    auto& requests = ledger().requests;
    std::uint64_t key = handle;
    MpiRequest* request = requests.find(key);
    const bool is_newer = request == nullptr || request->operation.started.ns > call_timer.entered().ns;
    if (is_newer && observed_mpi.allows_threads && requests.find(displaced(handle)) != nullptr)
        request = requests.find(key = displaced(handle));
    if (request == nullptr) return true;
    const bool was_active = request->is_active;
    if (was_active) complete(*request, status);
    if (!request->is_persistent) requests.erase(key);
    return was_active;
}

/// Memory of one thread that lasts as long as one call. It is not on the stack, which may be small.
class CallSpace {
public:
    /// Null where there is none.
    Word* take(std::size_t bytes) {
        if (bytes > size_) grow(bytes);
        return bytes <= size_ ? words_ : nullptr;
    }

    void release() {
        if (size_ != 0) system_call(SYS_munmap, words_, std::exchange(size_, 0));
    }

private:
    [[gnu::noinline]] void grow(std::size_t bytes) {
        release();
        const std::size_t size = std::max<std::size_t>(std::bit_ceil(bytes), 4096);
        const long pages =
            system_call(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (pages < 0) return;
        words_ = reinterpret_cast<Word*>(pages);
        size_ = size;
    }

    Word* words_ = nullptr;
    std::size_t size_ = 0;
};

constinit thread_local CallSpace call_space;

/// The requests of a wait or a test as they were before it, and where their statuses will be.
struct AskedRequests {
    std::span<const Word> handles;
    Word statuses = 0;

    Word status(std::size_t index) const { return statuses + index * mpi().constants().status_size; }
};

/// Returns whether one of them may be a receive, whose status is needed.
[[gnu::noinline]] bool mark_as_awaited(std::span<const Word> handles) {
    const LedgerLock lock;
    bool may_receive = false;
    for (const Word handle : handles) {
        if (handle == mpi().constants().request_null) continue;
        if (MpiRequest* const request = ledger().requests.find(handle)) {
            request->awaited_since_ns = call_timer.entered().ns;
            may_receive = may_receive || request->operation.kind == OperationKind::receive;
        } else {
            call_timer.shown().awaits_unknown_request = true;
        }
    }
    return may_receive;
}

/// Returns whether any had something to complete.
bool complete_all(const Call& call, const AskedRequests& asked) {
    const Signature& signature = call.signature;
    const int count = signature.outcount ? call.integer_at(signature.outcount)
                      : signature.index  ? 1
                                         : static_cast<int>(asked.handles.size());
    const Place indices = signature.outcount ? signature.indices : signature.index;
    bool has_completed = false;
    for (std::size_t i = 0; std::cmp_less(i, count); ++i) {
        // MPI_UNDEFINED is negative.
        const std::size_t index = indices ? static_cast<std::size_t>(call.integer_at(indices, i)) : i;
        if (index < asked.handles.size() && complete(asked.handles[index], asked.status(i)))
            has_completed = true;
    }
    return has_completed;
}

/// After an error nothing says what became of each message, but MPI has set the requests that it freed to
/// null.
void forget_failed(Word array, std::span<const Word> handles) {
    for (std::size_t i = 0; i < handles.size(); ++i) {
        if (mpi().handle_at(array, i) != handles[i]) ledger().requests.erase(handles[i]);
    }
    ledger().has_unseen_messages = true;
}

[[gnu::noinline]] void finish_completion(Call call, Word array, const AskedRequests& asked, Word result) {
    const LedgerLock lock;
    if (!is_success(result)) return forget_failed(array, asked.handles);
    if (!complete_all(call, asked) && call.signature.polls) call_timer.note_nothing_found();
}

/// `spare_statuses` has room for as many as the call fills.
Word run_completion(Call& call, Word array, std::span<const Word> handles, void* spare_statuses) {
    const Signature& signature = call.signature;
    const bool may_receive = !call_timer.is_timed() || mark_as_awaited(handles);
    if (signature.kind == MpiKind::peek) return call.run();
    Word& statuses = call.arguments[(signature.status ? signature.status : signature.statuses).index()];
    const bool is_ignored = statuses == mpi().constants().status_ignore;
    if (is_ignored && may_receive) statuses = reinterpret_cast<Word>(spare_statuses);
    const Word result = call.run();
    if (signature.polls && is_success(result) && call.found_nothing()) return result;
    finish_completion(call, array, {handles, is_ignored ? reinterpret_cast<Word>(spare_statuses) : statuses},
                      result);
    return result;
}

[[gnu::noinline]] Word run_completion_of_many(Call call) {
    const Word array = call.word(call.signature.requests);
    const auto count = static_cast<std::size_t>(std::max(call.integer(call.signature.send.count), 0));
    Word* const space = call_space.take((count + 1) * (sizeof(Word) + sizeof(StatusSpace)));
    if (array == 0 || space == nullptr) return call.run();
    for (std::size_t i = 0; i < count; ++i) space[i] = mpi().handle_at(array, i);
    return run_completion(call, array, {space, count}, space + count);
}

}  // namespace

void start_requests() {
    add_hooks({.thread_ends = [] { call_space.release(); }});
}

[[gnu::noinline]] void add_request(Call call, MpiOperation operation, std::int64_t bytes_to_receive) {
    const Word handle = mpi().handle_at(call.word(call.signature.request));
    if (handle == 0 || handle == mpi().constants().request_null) return;
    MpiRequest request{.operation = operation,
                       .is_persistent = call.signature.is_persistent,
                       .bytes_to_receive = bytes_to_receive,
                       .communicator_handle = call.signature.communicator ? communicator_handle(call) : 0};
    request.operation.started = call_timer.entered();
    if (!request.is_persistent) activate(request);
    if (MpiRequest* const old = ledger().requests.find(handle)) {
        make_way(handle, *old);
        *old = request;
    } else if (ledger().requests.insert(handle, request) == nullptr) {
        ledger().has_overflowed = true;
    }
}

void forget_request(Word handle) {
    const MpiRequest* const request = ledger().requests.find(handle);
    if (request == nullptr) return;
    if (request->is_active) ledger().has_unseen_messages = true;
    end_unseen_request(*request);
    ledger().requests.erase(handle);
}

Word observe_start(Call& call) {
    const Word result = call.run();
    if (!is_success(result)) return result;
    const LedgerLock lock;
    const Signature& signature = call.signature;
    const Word array = call.word(signature.requests ? signature.requests : signature.request);
    const int count = signature.requests ? call.integer(signature.send.count) : 1;
    for (std::size_t i = 0; std::cmp_less(i, count); ++i) {
        if (MpiRequest* const request = ledger().requests.find(mpi().handle_at(array, i)))
            start_persistent(*request);
    }
    return result;
}

Word observe_completion(Call& call) {
    if (call.signature.requests) return run_completion_of_many(call);
    const Word argument = call.word(call.signature.request);
    const bool is_by_value = call.signature.kind == MpiKind::peek;
    if (argument == 0) return call.run();
    const Word handle = is_by_value ? mpi().handle(argument) : mpi().handle_at(argument);
    StatusSpace status{};
    return run_completion(call, argument, {&handle, 1}, &status);
}

}  // namespace mpiprof
