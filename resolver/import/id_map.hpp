// The hash table behind all interning. Every frame of every sample passes through it, so it is
// one flat array without a node for each entry.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "resolver/model/table.hpp"

namespace mpiprof {

/// Maps two numbers to an id.
template <class Row>
class IdMap {
public:
    /// The id kept for this key. For a new key `make` gives it, and must not use this map.
    Id<Row> find_or_add(std::uint64_t wide, std::uint64_t other, auto&& make) {
        if (2 * used_ >= slots_.size()) grow();
        Slot& slot = slot_for(wide, other);
        if (!slot.id) {
            slot = {wide, other, make()};
            ++used_;
        }
        return slot.id;
    }

private:
    struct Slot {
        std::uint64_t wide = 0;
        std::uint64_t other = 0;
        Id<Row> id;
    };

    Slot& slot_for(std::uint64_t wide, std::uint64_t other) {
        constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
        std::uint64_t hash = (other * golden_ratio) ^ wide;
        hash = (hash ^ (hash >> 32)) * golden_ratio;
        for (std::size_t index = hash >> 32;; ++index) {
            Slot& slot = slots_[index & (slots_.size() - 1)];
            if (!slot.id || (slot.wide == wide && slot.other == other)) return slot;
        }
    }

    void grow() {
        const std::size_t size = std::max<std::size_t>(64, 2 * slots_.size());
        for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(size))) {
            if (slot.id) slot_for(slot.wide, slot.other) = slot;
        }
    }

    std::vector<Slot> slots_;
    std::size_t used_ = 0;
};

/// Two 32-bit numbers as one half of a key.
constexpr std::uint64_t key_of(std::uint32_t high, std::uint32_t low) {
    return std::uint64_t{high} << 32 | low;
}

}  // namespace mpiprof
