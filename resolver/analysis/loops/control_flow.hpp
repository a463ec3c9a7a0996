// Finds the innermost natural loops of a function, from its control-flow graph and its dominators.
#pragma once

#include <vector>

#include "resolver/model/listing.hpp"

namespace mpiprof {

/// In numbers of a listing's instructions.
struct NaturalLoop {
    std::size_t header = 0;
    std::vector<std::size_t> body;  ///< rising, with the header
    bool branchy = false;           ///< an iteration can take more than one way through it
};

std::vector<NaturalLoop> innermost_loops(const Listing& listing, ElfAddress entry);

}  // namespace mpiprof
