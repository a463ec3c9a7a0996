// What an architecture's calling convention tells about a frame, for code that has no call-frame rules.
// It works on the few fixed byte sequences that compilers, linkers and kernels emit.
#pragma once

#include <optional>
#include <span>

#include "resolver/elf/call_frames.hpp"
#include "resolver/unwind/thread_state.hpp"

namespace mpiprof {

/// A place within a function, a section or a segment.
struct CodePosition {
    Bytes code;
    std::size_t offset = 0;  ///< at most the size of `code`

    Bytes before() const { return code.first(offset); }
    Bytes after() const { return code.subspan(offset); }
};

struct Conventions {
    std::size_t stack_pointer;
    std::size_t frame_pointer;
    std::size_t instruction;
    std::optional<std::size_t> link;  ///< the register in which a call leaves the return address

    /// The sizes, in bits, that addresses may have. The bits above may hold a signature.
    std::span<const unsigned> address_widths;

    bool (*ends_with_call)(Bytes code);

    /// For a function that has not touched the stack yet.
    FrameRules (*entry_rules)();

    /// Where `code` begins with the kernel's way back from a signal handler.
    std::optional<FrameRules> (*signal_return_rules)(Bytes code);

    /// For a position in a section of PLT stubs.
    FrameRules (*stub_rules)(CodePosition position);

    /// For a position in a function, behind a prologue that sets up the frame pointer.
    std::optional<FrameRules> (*frame_pointer_rules)(CodePosition position);

    /// Whether these rules show a frame that the chain of frame pointers does not pass through.
    bool (*omits_frame_pointer)(const FrameRules& rules);
};

extern const Conventions x86_64_conventions;
extern const Conventions aarch64_conventions;

/// Null where stacks cannot be unwound.
inline const Conventions* conventions_of(Architecture architecture) {
    if (architecture == Architecture::x86_64) return &x86_64_conventions;
    return architecture == Architecture::aarch64 ? &aarch64_conventions : nullptr;
}

}  // namespace mpiprof
