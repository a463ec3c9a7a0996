// What an architecture's calling convention tells about a frame where the code has no call-frame rules. That
// uses the few fixed byte sequences that compilers, linkers and kernels emit.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "wrappers/unwind/frame_entries.hpp"
#include "wrappers/unwind/instruction.hpp"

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

    /// The instruction that `code` begins with, which lies at `address`.
    BareInstruction (*decode)(Bytes code, Word address);

    /// Where `code` begins with the code that makecontext or Boost.Context lets a coroutine return to.
    bool (*is_coroutine_end)(Bytes code);

    /// For the code before a jump through the GOT: the bytes that the head of a PLT has pushed by then.
    std::size_t (*pushed_by_stub)(Bytes code);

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

#if defined(__x86_64__)
inline constexpr const Conventions& native_conventions = x86_64_conventions;
#else
inline constexpr const Conventions& native_conventions = aarch64_conventions;
#endif

}  // namespace mpiprof
