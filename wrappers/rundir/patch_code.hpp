// A patch, as the planner makes it and the runtime applies it. The first instructions of a function or loop
// become a jump to new code, which calls the runtime and then does what they did. The planner decodes and
// writes all instructions. The runtime only copies bytes and fills in addresses.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace mpiprof {

/// A place in the new code that refers to the patched module.
struct Fixup {
    enum class Kind : std::uint16_t {
        address,   ///< 64 bits
        distance,  ///< x86-64: 32 bits, counted from the end of the instruction
        branch,    ///< AArch64's b
    };

    std::uint64_t target = 0;  ///< an ELF address
    std::uint32_t offset = 0;
    Kind kind{};
    std::uint16_t tail = 0;  ///< of a distance: the bytes from its start to the end of the instruction
};

/// The new code begins with this, and the jump leads behind it.
struct CodeHead {
    std::uint64_t hook = 0;    ///< the runtime fills it in
    std::uint64_t origin = 0;  ///< where the jump lies; likewise
    std::uint32_t number = 0;  ///< of the patch in PatchBlock; likewise
    std::uint32_t moved_size = 0;
    bool only_counts = false;      ///< the function must see its true return address
    bool ignores_runtime = false;  ///< calls that come from mpiprof's runtime are its own
};

/// A probe's code has this size, and has the moved instructions at that offset.
inline constexpr std::size_t probe_code_size = 128;
inline constexpr std::size_t x86_64_resume_offset = sizeof(CodeHead) + 10;
inline constexpr std::size_t aarch64_resume_offset = sizeof(CodeHead) + 12;

/// The copies of a loop. Each but the first runs only in a child process.
enum class LoopVariant {
    original,
    tracing,      ///< notes the addresses whose stride only the run can tell
    prefetching,  ///< brings the data into the cache, and changes nothing
    flushing,     ///< takes it out
    in_cache,     ///< each access goes to a fixed place, unless a few iterations of the original will do
    without_memory,
    without_arithmetic,
    chain_alone,  ///< only what waits for the iteration before, `chain_repeats` times in each
    without_division,
};
inline constexpr std::size_t loop_variant_count = 9;

/// Once would not tell a short chain from the time that the loop's own branch takes.
inline constexpr int chain_repeats = 4;

/// Why a loop's code calls the runtime. Where only some iterations make a call, those leave the copy for it.
enum class LoopEvent : std::uint32_t { entry, exit, exit_to_call };
inline constexpr std::uint32_t loop_event_count = 3;

/// A loop's code has this behind the jump that follows its CodeHead. Offsets count from the CodeHead.
struct LoopHead {
    static constexpr std::size_t offset = sizeof(CodeHead) + 8;

    std::uint32_t asking = 0;                                  ///< calls the runtime
    std::uint32_t plain = 0;                                   ///< runs the loop without it
    std::array<std::uint32_t, loop_variant_count> variants{};  ///< 0 for one that would not be valid
    std::uint32_t stack_bytes = 0;                             ///< how far above the stack pointer it stores
    std::uint32_t cached_iterations = 0;                       ///< whose data fits the first-level cache
    bool calls = false;  ///< in each iteration. Then no copy runs in the program: no exception could leave it
};

/// It lies right before a loop's code.
struct alignas(4096) LoopData {
    using Line = std::array<std::uint64_t, 8>;

    std::uint64_t gate;  ///< where an entry into the loop leads
    std::uint64_t next;  ///< the variant that the runtime has chosen
    std::int64_t left;   ///< each iteration lowers it first, and the variant ends at 0
    std::uint64_t saved_counter;
    std::uint64_t saved_rax;
    std::array<std::array<std::uint64_t, 2>, 8>
        traced;  ///< the last address of an access, and the one before
    std::array<std::uint64_t, 43> of_runtime;
    alignas(64) std::array<Line, 32> loaded;  ///< harmless numbers
    std::array<Line, 24> stored;
};
static_assert(sizeof(LoopData) == 4096);

/// mpiprof-rank answers RankRequest::patch with a file of these. After each come its fixups and its code.
struct PatchHead {
    using Bytes = std::array<char, 24>;

    std::uint64_t address = 0;
    std::uint32_t number = 0;
    std::uint32_t fixups = 0;
    std::uint32_t code_size = 0;  ///< a multiple of 8
    bool is_loop = false;
    Bytes original{};
    Bytes replacement{};  ///< it begins with the jump, whose distance is still 0
};

}  // namespace mpiprof
