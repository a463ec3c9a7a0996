#include "resolver/model/listing.hpp"

#include <algorithm>

namespace mpiprof {

std::optional<std::size_t> Listing::find(ElfAddress address) const {
    const auto end_of = [](const ListedInstruction& instruction) { return instruction.range.end; };
    const auto found = std::ranges::upper_bound(instructions, address, {}, end_of);
    if (found == instructions.end() || !found->range.contains(address)) return std::nullopt;
    return found - instructions.begin();
}

}  // namespace mpiprof
