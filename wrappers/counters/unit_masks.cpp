#include "wrappers/counters/unit_masks.hpp"

#include <algorithm>

#include "wrappers/counters/event_list.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

bool mask_mentions(const UnitMask& mask, std::string_view word) {
    return mask.name.find(word) != std::string::npos;
}

}  // namespace

MaskMeaning decode_unit_mask(std::span<const UnitMask> masks, std::uint64_t bits) {
    const auto exact = std::ranges::find(masks, bits, &UnitMask::bits);
    if (exact != masks.end()) return {{*exact}};
    MaskMeaning meaning{.unknown_bits = bits};
    for (const UnitMask& mask : masks) {
        if (mask.bits == 0 || (mask.bits & ~bits) != 0) continue;
        meaning.selected.push_back(mask);
        meaning.unknown_bits &= ~mask.bits;
    }
    return meaning;
}

MaskMeaning masks_named_in(std::span<const UnitMask> masks, std::string_view text) {
    MaskMeaning meaning;
    for (const std::string_view field : split(text, ':')) {
        if (const auto bits = parse_event_number(field)) return decode_unit_mask(masks, *bits);
        const auto named = std::ranges::find(masks, field, &UnitMask::name);
        if (named != masks.end()) meaning.selected.push_back(*named);
    }
    return meaning;
}

bool selects_hits(const UnitMask& mask) {
    return mask_mentions(mask, "HIT") && !mask_mentions(mask, "MISS");
}

bool selects_misses(const UnitMask& mask) {
    return mask_mentions(mask, "MISS") && !mask_mentions(mask, "HIT");
}

}  // namespace mpiprof
