// Notes how a process fails: by a fatal signal, by MPI_Abort, or by an exit with a failing status.
// failures.cpp tells a failure from a signal that the program survives, and crash_recorder.cpp writes
// crash.<pid>.txt, which wrappers/rundir/crash_record.hpp reads.
#pragma once

#include <ucontext.h>

#include <csignal>
#include <cstdint>
#include <string_view>

#include "wrappers/inject/runtime/signals.hpp"

namespace mpiprof {

/// A signal on its way through the program's own handler.
struct Delivery {
    int signal = 0;
    int code = 0;                ///< si_code
    std::uintptr_t address = 0;  ///< of a fault
    pid_t sender = 0;            ///< of a signal that is no fault
    std::int64_t time_ns = 0;
    std::uintptr_t instruction_pointer = 0;
    std::uintptr_t stack_pointer = 0;
    ucontext_t* context = nullptr;  ///< valid until the handler returns

    bool is_fault() const { return code > 0; }
};

Delivery describe_delivery(int signal, const siginfo_t& info, ucontext_t& context);

void run_program_handler(SignalHandler handler, const Delivery& delivery, siginfo_t* info);

/// The first signal whose handler this thread is still inside, or null. A handler that aborts or exits has
/// not survived its signal. Only the stack can tell, since one that leaves by longjmp gives no sign.
const Delivery* unfinished_delivery();

/// Of these two, only the first call in the life of a process writes a record.
void record_signal(const Delivery& delivery);

/// `how` is "exit" or "mpi-abort".
void record_exit(std::string_view how, int status);

/// Comes in front of MPI_Abort.
void note_mpi_abort(int code);

}  // namespace mpiprof
