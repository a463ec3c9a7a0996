// A signal on its way through the program's own handler.
#pragma once

#include <ucontext.h>

#include <csignal>
#include <cstdint>

#include "wrappers/inject/crash/dispositions.hpp"

namespace mpiprof {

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

std::int64_t epoch_ns();

Delivery describe_delivery(int signal, const siginfo_t& info, ucontext_t& context);

void run_program_handler(SignalHandler handler, const Delivery& delivery, siginfo_t* info);

/// The first signal whose handler this thread is still inside, or null. A handler that aborts or exits has
/// not survived its signal. Only the stack can tell, since one that leaves by longjmp says no goodbye.
const Delivery* unfinished_delivery();

}  // namespace mpiprof
