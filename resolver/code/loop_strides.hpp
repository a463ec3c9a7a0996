// The part of loop_flow.hpp that follows addresses, and the graph that both use.
#pragma once

#include "resolver/code/loop_flow.hpp"

namespace mpiprof {

/// The nodes are the instructions of the body. Exits have no edge.
struct LoopGraph {
    std::span<const ListedInstruction> body;
    std::size_t header = 0;
    std::vector<std::vector<std::size_t>> successors;
    std::vector<std::size_t> order;  ///< each before those that follow it in one iteration
    RegisterSet written;

    static std::optional<LoopGraph> of(std::span<const ListedInstruction> body, ElfAddress header);

    std::size_t size() const { return body.size(); }
    const Dataflow& flow(std::size_t index) const { return *body[index].dataflow; }

    /// Whether both name one place in memory by registers that the loop leaves alone.
    bool has_same_fixed_operand(std::size_t one, std::size_t other) const {
        return flow(one).address == flow(other).address && (flow(one).address_registers() & written).none();
    }
};

std::vector<MemoryAccess> find_accesses(const LoopGraph& loop);

}  // namespace mpiprof
