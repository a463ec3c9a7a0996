// What the bits of a unit mask select.
#pragma once

#include <span>

#include "wrappers/counters/cpu_catalogue.hpp"

namespace mpiprof {

struct MaskMeaning {
    std::vector<UnitMask> selected;
    std::uint64_t unknown_bits = 0;
};

/// The mask that has exactly these bits; else all whose bits are among them.
MaskMeaning decode_unit_mask(std::span<const UnitMask> masks, std::uint64_t bits);

/// Those that stand between the colons of an encoding's text, by name or as a number.
MaskMeaning masks_named_in(std::span<const UnitMask> masks, std::string_view text);

/// Whether, by its name, a mask selects only hits, or only misses.
bool selects_hits(const UnitMask& mask);
bool selects_misses(const UnitMask& mask);

}  // namespace mpiprof
