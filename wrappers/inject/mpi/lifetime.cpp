// Observes the start and the end of MPI and of its handles.
#include "wrappers/inject/mpi/ledger.hpp"
#include "wrappers/inject/mpi/observers.hpp"
#include "wrappers/inject/runtime/runtime.hpp"

namespace mpiprof {

constinit bool is_observing = false;
constinit ObservedMpi observed_mpi;

namespace {

/// The first library with known handles to return from its start is the one that is observed. A translator
/// between two ABIs returns after the library behind it.
bool is_observed_library(const Call& call) {
    if (observed_mpi.library) return mpi().object().contains(call.detour.target);
    const std::optional<RunningMpi> library = RunningMpi::containing(call.detour.target);
    ledger().abi = library ? library->constants().abi : MpiAbi::unknown;
    if (!library || !library->knows_handles()) return false;
    observed_mpi.library = library;
    mark_detours_into(library->object());
    return true;
}

void note_start(const Call& call) {
    if (!is_observed_library(call)) return;
    // A session may ask for any level of threads, and another may start at any time.
    const bool is_session = call.function == MpiFunction::Session_init;
    if (is_session || mpi().allows_threads()) ledger().allows_threads = observed_mpi.allows_threads = true;
    const LedgerLock lock;
    if (is_session) {
        ++observed_mpi.sessions;
    } else if (!std::exchange(observed_mpi.has_world, true)) {
        add_predefined_communicators();
    }
    is_observing = true;
}

void note_process_set(const Call& call) {
    const LedgerLock lock;
    const std::string_view name = reinterpret_cast<const char*>(call.arguments[1]);
    if (name != "mpi://WORLD" || observed_mpi.session_world != 0) return;
    observed_mpi.session_world = mpi().world_group_of(mpi().handle(call.arguments[0]));
    if (observed_mpi.session_world != 0)
        ledger().world_rank = mpi().rank_in_group(observed_mpi.session_world);
}

void free_session_world() {
    const LedgerLock lock;
    mpi().free_group(std::exchange(observed_mpi.session_world, 0));
}

Word finalize_session(const Call& call) {
    free_session_world();
    const Word result = call.run();
    const LedgerLock lock;
    if (is_success(result)) --observed_mpi.sessions;
    return result;
}

/// MPI_Finalize is the last collective of the world.
Word finalize_world(const Call& call) {
    const Word world = mpi().constants().comm_world;
    const MpiOperation ending = begin_collective(call, world);
    const Word result = call.run();
    const LedgerLock lock;
    if (!is_success(result)) return result;
    end_collective(ending, world, false);
    observed_mpi.has_world = false;
    return result;
}

}  // namespace

void start_observers() {
    start_requests();
    add_hooks({.forked = [] { is_observing = false; }});
}

Word observe_init(Call& call) {
    MpiBlock* const block = mpi_block;
    if (block == nullptr) return call.run();
    if (block->init_began_ns == 0) block->init_began_ns = call_timer.entered().ns;
    const Word result = call.run();
    const KeptErrno kept;
    if (block != mpi_block) return result;  // the call has forked, and this is the child
    if (call.detour.is_c && is_success(result)) note_start(call);
    if (block->abi == MpiAbi::not_started && !call.detour.is_c) block->abi = MpiAbi::unknown;
    block->init_ended_ns = call_timer.left().ns;
    return result;
}

Word observe_finalize(Call& call) {
    const Word result =
        call.function == MpiFunction::Finalize ? finalize_world(call) : finalize_session(call);
    is_observing = observed_mpi.has_world || observed_mpi.sessions > 0;
    ledger().is_finalized = !is_observing;
    return result;
}

Word observe_other(Call& call) {
    const Word result = call.run();
    if (call.function == MpiFunction::Group_from_session_pset && is_success(result)) note_process_set(call);
    return result;
}

// A handle is forgotten before it is freed, since another thread may get the same one at once.

Word observe_free(Call& call) {
    if (call.signature.freed) forget_communicator(handle_behind(call, call.signature.freed));
    if (call.function == MpiFunction::Type_free) ++observed_mpi.types_freed;
    return call.run();
}

Word observe_local(Call& call) {
    if (const LedgerLock lock; call.signature.request)
        forget_request(handle_behind(call, call.signature.request));
    return observe_free(call);
}

}  // namespace mpiprof
