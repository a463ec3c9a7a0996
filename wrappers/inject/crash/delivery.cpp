#include "wrappers/inject/crash/delivery.hpp"

#include <atomic>
#include <ctime>

#include "wrappers/inject/crash/machine.hpp"
#include "wrappers/inject/crash/stack_walk.hpp"

namespace mpiprof {
namespace {

/// How far below the top of its frame run_program_handler keeps its Delivery; 0 until it has run.
constinit std::atomic<std::uintptr_t> depth_in_frame{};

}  // namespace

std::int64_t epoch_ns() {
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

Delivery describe_delivery(int signal, const siginfo_t& info, ucontext_t& context) {
    Delivery delivery{.signal = signal,
                      .code = info.si_code,
                      .time_ns = epoch_ns(),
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
