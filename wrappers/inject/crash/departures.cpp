// Ends without a fatal signal: MPI_Abort, and exits from a signal handler or with a failing status.
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

#include "wrappers/inject/crash/interposed.hpp"
#include "wrappers/inject/crash/last_words.hpp"

extern "C" [[gnu::weak, gnu::visibility("default")]] int PMPI_Init(int*, char***);

namespace mpiprof {
namespace {

constinit Interposed<void(int)> next_posix_exit{"_exit"};
constinit Interposed<void(int)> next_c_exit{"_Exit"};

void note_exit(int status) {
    if (const Delivery* unfinished = unfinished_delivery()) return record_signal(*unfinished);
    // The tools in a job script fail as a matter of course, and their stacks interest nobody.
    const bool uses_mpi = PMPI_Init != nullptr;
    if (status != 0 && uses_mpi && is_first_process()) record_departure("exit", status & UINT8_MAX);
}

[[noreturn]] void note_and_exit(Interposed<void(int)>& exit, int status) {
    note_exit(status);
    exit(status);
    __builtin_unreachable();
}

[[gnu::constructor]] void watch_for_exits() {
    next_posix_exit.find();
    next_c_exit.find();
    on_exit([](int status, void*) { note_exit(status); }, nullptr);
}

}  // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier)
MPIPROF_INTERPOSER void _exit(int status) {
    note_and_exit(next_posix_exit, status);
}

// NOLINTNEXTLINE(bugprone-reserved-identifier)
MPIPROF_INTERPOSER void _Exit(int status) noexcept {
    note_and_exit(next_c_exit, status);
}

/// libmpiprof-mpi.so calls this in front of MPI_Abort.
MPIPROF_INTERPOSER void mpiprof_note_abort(int code) {
    if (const Delivery* unfinished = unfinished_delivery()) {
        record_signal(*unfinished);
    } else {
        record_departure("mpi-abort", code);
    }
    announce_death();
}

}  // namespace mpiprof
