// Apart from its caller, so that the compiler makes no copy of run_program_handler, which a walk must know.
#include <atomic>

#include "wrappers/inject/crash/crash.hpp"
#include "wrappers/inject/runtime/kernel_signals.hpp"
#include "wrappers/inject/runtime/machine.hpp"
#include "wrappers/inject/runtime/stack_walk.hpp"

namespace mpiprof {
namespace {

/// How far below the top of its frame run_program_handler keeps its Delivery; 0 until it has run.
constinit std::atomic<std::uintptr_t> depth_in_frame{};

}  // namespace

Delivery describe_delivery(int signal, const siginfo_t& info, ucontext_t& context) {
    Delivery delivery{.signal = signal,
                      .code = info.si_code,
                      .time_ns = clock_ns(CLOCK_REALTIME),
                      .instruction_pointer = machine::instruction_pointer(context.uc_mcontext),
                      .stack_pointer = machine::stack_pointer(context.uc_mcontext),
                      .context = &context};
    if (delivery.is_fault()) {
        delivery.address = reinterpret_cast<std::uintptr_t>(info.si_addr);
    } else {
        delivery.sender = info.si_pid;
    }
    return delivery;
}

[[gnu::noinline]] void run_program_handler(SignalHandler handler, const Delivery& delivery, siginfo_t* info) {
    const Delivery* volatile in_frame = &delivery;
    depth_in_frame =
        reinterpret_cast<std::uintptr_t>(__builtin_dwarf_cfa()) - reinterpret_cast<std::uintptr_t>(&in_frame);
    // The kernel, too, passes all three arguments to a handler that takes one.
    handler(delivery.signal, info, delivery.context);
    in_frame = nullptr;
}

const Delivery* unfinished_delivery() {
    if (depth_in_frame == 0) return nullptr;
    const std::uintptr_t top = outermost_frame_of(reinterpret_cast<std::uintptr_t>(&run_program_handler));
    return top != 0 ? *reinterpret_cast<const Delivery* const*>(top - depth_in_frame) : nullptr;
}

}  // namespace mpiprof
