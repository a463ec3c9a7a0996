#include "wrappers/inject/regions/pausing.hpp"

#include <array>
#include <cerrno>

#include "wrappers/inject/regions/pause_block.hpp"
#include "wrappers/system/shared_block.hpp"

namespace mpiprof {
namespace {

constinit const PauseBlock* pause_block = nullptr;

/// One of valgrind's client requests: rotations that add up to nothing, which valgrind looks out for.
/// Unlike collection, instrumentation is switched for all threads, and the program runs faster without it.
void instrument(bool enabled) {
    constexpr std::uintptr_t start_instrumentation = 0x43540004;
    constexpr std::uintptr_t stop_instrumentation = 0x43540005;
    [[maybe_unused]] const std::array<std::uintptr_t, 6> request{enabled ? start_instrumentation
                                                                         : stop_instrumentation};
#if defined(__x86_64__)
    asm volatile("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi; xchgq %%rbx, %%rbx"
                 :
                 : "a"(request.data())
                 : "rdx", "cc", "memory");
#elif defined(__aarch64__)
    asm volatile(
        "mov x4, %0; ror x12, x12, #3; ror x12, x12, #13; ror x12, x12, #51; ror x12, x12, #61; orr x10, x10, x10"
        :
        : "r"(request.data())
        : "x3", "x4", "cc", "memory");
#endif
}

template <class Call>
auto despite_signals(const Call& call) {
    auto result = call();
    while (result < 0 && errno == EINTR) result = call();
    return result;
}

/// The connection also closes where mpiprof-rank has died, so the program never waits in vain.
void ask_rank(bool paused) {
    const int link = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (link < 0) return;
    const auto* const address = reinterpret_cast<const sockaddr*>(&pause_block->address);
    PauseRequest request{paused, Usage::of(RUSAGE_SELF) + Usage::of(RUSAGE_CHILDREN)};
    if (despite_signals([&] { return connect(link, address, pause_block->address_size); }) == 0 &&
        despite_signals([&] { return send(link, &request, sizeof request, MSG_NOSIGNAL); }) > 0) {
        despite_signals([&] { return recv(link, &request, sizeof request, 0); });
    }
    close(link);
}

/// At once, since the program may clear its environment later. After an exec, callgrind starts as its
/// options say, whatever has been switched since.
[[gnu::constructor]] void find_pause_block() {
    pause_block = map_shared_block<PauseBlock>();
    if (pause_block == nullptr || !pause_block->under_callgrind) return;
    if (pause_block->is_paused() != pause_block->started_paused && !pause_block->stopped)
        instrument(!pause_block->is_paused());
}

}  // namespace

void set_paused(bool paused) {
    if (pause_block == nullptr || pause_block->stopped) return;
    if (pause_block->under_callgrind && paused) instrument(false);
    if (pause_block->is_paused() != paused) ask_rank(paused);
    if (pause_block->under_callgrind && !paused) instrument(true);
}

std::uint64_t pause_switches() {
    return pause_block != nullptr ? pause_block->switches.load() : 0;
}

}  // namespace mpiprof
