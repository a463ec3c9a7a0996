// How a probed call comes back through mpiprof.
//
// The function is called again from a stub, with the stack exactly as its caller made it. Each place that
// calls has a stub of its own, which never changes and always returns there. So nothing that the program does
// can make a call return to the wrong place: not longjmp, a coroutine, vfork or a second return. The stubs'
// call- frame information leads every unwinder to the true caller, and that lets exceptions pass.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>

#include "wrappers/unwind/thread_state.hpp"

namespace mpiprof {

inline constexpr std::size_t return_stub_count = 8192;
inline constexpr std::size_t return_stub_size = 32;

/// What a probe's code hands to the hook, which fills in the first two and may change the last.
struct ProbeCall {
    Word resume;       ///< the function's moved instructions
    Word destination;  ///< those, or a stub that calls them
    Word in_code;      ///< an address in the probe's code
    Word return_address;
};

#pragma GCC visibility push(hidden)
extern "C" {

void mpiprof_return_stubs();

/// Where each stub returns to; 0 for a free one.
extern constinit std::array<std::atomic<Word>, return_stub_count> mpiprof_return_addresses;

/// The hook in a probe's CodeHead. It and the stubs keep every register, since a compiler may know that a
/// function leaves some alone.
void mpiprof_probe_entry();

/// A function that does nothing, behind a probe with the number 0.
void mpiprof_empty_probe();

/// Those call these. `stack` is the caller's stack pointer.
void mpiprof_enter_probe(ProbeCall* call, Word stack);
void mpiprof_leave_probe(Word stack);
}
#pragma GCC visibility pop

/// return_stub_count or more for an address in none.
inline std::size_t return_stub_at(Word address) {
    return (address - reinterpret_cast<Word>(&mpiprof_return_stubs)) / return_stub_size;
}

/// A probed function may end with a jump to another, which then returns to its stub.
inline Word true_return_address(Word address) {
    const std::size_t stub = return_stub_at(address);
    return stub < return_stub_count ? mpiprof_return_addresses[stub].load(std::memory_order_relaxed)
                                    : address;
}

}  // namespace mpiprof
