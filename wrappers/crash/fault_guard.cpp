#include "wrappers/crash/fault_guard.hpp"

#include <pthread.h>

#include <csetjmp>
#include <csignal>

namespace mpiprof {
namespace {

constinit thread_local sigjmp_buf* volatile way_out = nullptr;

}  // namespace

bool run_guarded(void (*work)(void*), void* argument) {
    sigjmp_buf start;
    sigset_t before;
    sigset_t all_but_faults;
    sigfillset(&all_but_faults);
    sigdelset(&all_but_faults, SIGSEGV);
    sigdelset(&all_but_faults, SIGBUS);
    sigdelset(&all_but_faults, SIGABRT);  // the unwinder aborts on tables that it cannot read
    pthread_sigmask(SIG_BLOCK, nullptr, &before);

    // A signal that the program has raised for later must not end the work.
    sigset_t pending;
    sigpending(&pending);
    sigorset(&all_but_faults, &all_but_faults, &pending);

    volatile bool finished = false;
    if (sigsetjmp(start, 0) == 0) {
        way_out = &start;
        pthread_sigmask(SIG_SETMASK, &all_but_faults, nullptr);
        work(argument);
        finished = true;
    }
    way_out = nullptr;
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return finished;
}

std::optional<std::uint8_t> peek(std::uintptr_t address) {
    std::optional<std::uint8_t> byte;
    run_guarded([&] { byte = std::uint8_t{*reinterpret_cast<const volatile std::uint8_t*>(address)}; });
    return byte;
}

void abandon_guarded_work() {
    if (way_out != nullptr) siglongjmp(*way_out, 1);
}

}  // namespace mpiprof
