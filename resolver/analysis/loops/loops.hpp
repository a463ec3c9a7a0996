// The hot innermost loops: what one iteration does, and what limits it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "resolver/analysis/costs/summary.hpp"
#include "resolver/model/listing.hpp"

namespace mpiprof {

/// The best case for an iteration, with all data in the first-level cache.
struct CycleEstimate {
    enum class Bottleneck { ports, dispatch, dependency };

    double cycles = 0;
    Bottleneck bottleneck = Bottleneck::ports;
    std::string busiest_port;
    std::string cpu;  ///< the model that was simulated
};

/// Counts are for one iteration; in a branchy loop, for all its ways together.
struct Loop {
    FunctionId function;
    Architecture architecture = Architecture::unknown;
    ElfAddress header{};
    std::vector<ListedInstruction> body;
    Cost cost = 0;
    std::optional<Cost> iterations;  ///< where every instruction was counted

    std::string file;
    std::uint32_t first_line = 0;
    std::uint32_t last_line = 0;

    std::uint32_t flops = 0;
    std::uint32_t vector_flops = 0;
    std::uint32_t vector_bits = 0;  ///< the widest packed arithmetic; 0 for scalar
    std::uint32_t bytes_loaded = 0;
    std::uint32_t bytes_stored = 0;
    std::uint32_t divisions = 0;
    std::uint32_t square_roots = 0;
    std::uint32_t calls = 0;
    std::uint32_t spills = 0;  ///< instructions that use the stack
    std::uint32_t undecoded = 0;
    bool branchy = false;

    std::optional<std::uint32_t> cpu_vector_bits;  ///< of the nodes, where a run recorded it
    std::optional<CycleEstimate> estimate;

    bool can_be_estimated() const { return !branchy && calls == 0 && undecoded == 0; }
};

/// The functions whose loops are worth a look, hottest first.
std::vector<FunctionId> hot_functions(const Summary& summary, std::size_t most);

/// `listings` belong to `functions`. Hottest first, without estimates.
std::vector<Loop> find_loops(const Profile& profile, const Symbols& symbols, const Summary& summary,
                             std::span<const FunctionId> functions, std::span<const Listing> listings);

/// One sentence that follows from the figures.
std::string loop_advice(const Loop& loop);

}  // namespace mpiprof
