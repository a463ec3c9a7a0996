#include "resolver/elf/nearby_functions.hpp"

#include <algorithm>

namespace mpiprof {
namespace {

/// The functions that start behind one address, and not behind the next.
struct Gap {
    ElfAddress first{UINT64_MAX};
    ElfAddress last{};
    ElfAddress first_covering{UINT64_MAX};  ///< of the next address
};

/// Symbols come in the order of their hashes, so a branch on each comparison would mostly be mispredicted.
std::size_t count_below(std::span<const ElfAddress> sorted, ElfAddress address) {
    std::size_t below = 0;
    for (std::size_t left = sorted.size(); left > 0; left /= 2)
        below += (left - left / 2) * static_cast<std::size_t>(sorted[below + left / 2] < address);
    return below;
}

}  // namespace

std::vector<bool> find_nearby(std::span<const AddressRange> functions,
                              std::span<const ElfAddress> addresses) {
    std::vector<Gap> gaps(addresses.size() + 1);
    std::vector<std::size_t> gap_of;
    gap_of.reserve(functions.size());
    for (const AddressRange function : functions) {
        const std::size_t next = gap_of.emplace_back(count_below(addresses, function.begin));
        Gap& gap = gaps[next];
        gap.first = std::min(gap.first, function.begin);
        gap.last = std::max(gap.last, function.begin);
        if (next < addresses.size() && function.contains(addresses[next]))
            gap.first_covering = std::min(gap.first_covering, function.begin);
    }
    std::vector<bool> nearby(functions.size());
    for (std::size_t index = 0; index < functions.size(); ++index) {
        const Gap& gap = gaps[gap_of[index]];
        const ElfAddress start = functions[index].begin;
        nearby[index] = start == gap.first || start >= std::min(gap.last, gap.first_covering);
    }
    return nearby;
}

}  // namespace mpiprof
