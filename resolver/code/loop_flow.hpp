// How values move through one innermost loop: how its addresses advance, what its branches depend on, and
// what one iteration hands to the next.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "resolver/model/listing.hpp"

namespace mpiprof {

inline constexpr std::int64_t cache_line_bytes = 64;

struct MemoryAccess {
    enum class Pattern {
        fixed,     ///< always the same address
        constant,  ///< it advances by `stride`
        variable,  ///< by a stride that is in a register
        unknown,
        indirect,  ///< its address comes from the loop's data
    };

    std::size_t instruction = 0;  ///< in the body
    Pattern pattern = Pattern::unknown;
    std::int64_t stride = 0;
    bool wastes_lines = false;  ///< the loop uses a quarter or less of the bytes that this access steps over

    /// The access that has stored, one iteration earlier, what this one loads.
    std::optional<std::size_t> stored_by;
};

/// What an iteration needs of the floating-point results of the one before.
enum class Chain { none, reduction, recurrence };

struct LoopFlow {
    std::vector<std::size_t>
        order;  ///< of the instructions: each before those that follow it in an iteration
    std::vector<MemoryAccess> accesses;

    // For each instruction of the body.
    std::vector<bool> steers;     ///< a branch depends on it, or it is one
    std::vector<bool> addresses;  ///< a branch or an address does
    std::vector<bool> chains;     ///< it waits for its own result of the iteration before, and is no counter

    RegisterSet read;
    RegisterSet written;
    RegisterSet live;  ///< at the header: read before they are written
    RegisterSet live_for_addresses;
    Chain chain = Chain::none;
    bool chases = false;  ///< a load's address comes from what it has loaded an iteration earlier

    /// Null for an instruction that makes none.
    const MemoryAccess* access_of(std::size_t instruction) const;
};

/// `body` is by address, and has a cycle only through `header`. Nothing where an instruction has no Dataflow.
std::optional<LoopFlow> follow_loop(std::span<const ListedInstruction> body, ElfAddress header);

/// The instructions of those iterations that make no call. All of `body` where there are no such iterations.
std::vector<ListedInstruction> part_without_calls(std::span<const ListedInstruction> body, ElfAddress header);

}  // namespace mpiprof
