#include "resolver/match/comparison.hpp"

#include <cctype>

namespace mpiprof::matching {
namespace {

constexpr int deepest_chain = 200;
constexpr std::uint64_t most_compared_bytes = 1 << 16;

bool is_text(std::string_view text) {
    return std::ranges::all_of(
        text, [](unsigned char letter) { return std::isprint(letter) || std::isspace(letter); });
}

bool is_constant(const Image& image, Address address) {
    return image.lies_in(address, Region::Use::constants);
}

/// Whether the bytes between the pointers are equal.
bool equal_apart_from(std::span<const Fixup> pointers, Address start, Bytes ours, Bytes theirs) {
    if (ours.size() != theirs.size()) return false;
    std::size_t offset = 0;
    const auto equal_up_to = [&](std::size_t end) {
        return offset >= end || std::memcmp(&ours[offset], &theirs[offset], end - offset) == 0;
    };
    for (const Fixup& pointer : pointers) {
        const std::size_t place = std::min<std::size_t>(pointer.place - start, ours.size());
        if (!equal_up_to(place)) return false;
        offset = place + sizeof(Address);
    }
    return equal_up_to(ours.size());
}

}  // namespace

Comparison::Comparison(const Build& stripped, const Build& reference, const Exports& exports)
    : stripped_{stripped}, reference_{reference}, exports_{exports} {
    for (const Pair& anchor : exports.anchors) {
        our_anchors_.insert(anchor.stripped);
        their_anchors_.insert(anchor.reference);
    }
    for (const Routine& routine : stripped.routines) our_shapes_.insert(routine.shape);
    for (const Routine& routine : reference.routines) their_shapes_.insert(routine.shape);
}

const Judgement& Comparison::judge(Pair pair) {
    // While a pair is being judged it counts as the same, which ends recursion.
    const auto [entry, is_new] = judgements_.try_emplace(pair);
    Judgement& judgement = entry->second;
    if (!is_new) return judgement;

    const Routine* ours = stripped_.routine_around(pair.stripped);
    const Routine* theirs = reference_.routine_around(pair.reference);
    ++depth_;
    judgement = ours != nullptr && theirs != nullptr ? judge_routines(*ours, *theirs) : judge_data(pair);
    --depth_;
    if (judgement.likeness == Likeness::different) judgement.implied = {};
    return judgement;
}

Judgement Comparison::judge_routines(const Routine& ours, const Routine& theirs) {
    if (ours.shape != theirs.shape || ours.references.size() != theirs.references.size())
        return {Likeness::different};
    Judgement judgement;
    for (std::size_t index = 0; index < ours.references.size(); ++index) {
        add_targets(judgement, ours.references[index], theirs.references[index]);
    }
    return judgement;
}

/// Only the reference knows how large a piece of data is.
Judgement Comparison::judge_data(Pair pair) {
    const Image& our_image = stripped_.image;
    const Image& their_image = reference_.image;
    if (our_image.lies_in(pair.stripped, Region::Use::code) ||
        their_image.lies_in(pair.reference, Region::Use::code)) {
        return {Likeness::unproven};
    }
    const Definition* object = their_image.definition_around(pair.reference);
    if (object == nullptr) return judge_text(pair);

    const std::uint64_t size = std::min(object->address + object->size - pair.reference, most_compared_bytes);
    const std::span<const Fixup> ours = our_image.fixups_in(pair.stripped, size);
    const std::span<const Fixup> theirs = their_image.fixups_in(pair.reference, size);
    const auto same_offset = [&](const Fixup& a, const Fixup& b) {
        return a.place - pair.stripped == b.place - pair.reference;
    };
    const Bytes their_bytes = their_image.bytes_at(pair.reference, size);
    if (!std::ranges::equal(ours, theirs, same_offset) ||
        !equal_apart_from(theirs, pair.reference, our_image.bytes_at(pair.stripped, size), their_bytes)) {
        return {Likeness::different};
    }
    // One variable full of zeros looks like any other.
    Judgement judgement{their_bytes.empty() ? Likeness::unproven : Likeness::same};
    for (std::size_t index = 0; index < ours.size(); ++index) {
        add_targets(judgement, ours[index].target, theirs[index].target);
    }
    return judgement;
}

/// Data without a symbol is a string literal, or else of unknown size: a jump table, an initializer.
Judgement Comparison::judge_text(Pair pair) const {
    const Image& image = reference_.image;
    const std::string_view rest = as_text(image.bytes_at(pair.reference, most_compared_bytes));
    const std::size_t length = rest.find('\0');
    if (!is_constant(image, pair.reference) || length == std::string_view::npos ||
        !is_text(rest.substr(0, length)) || !image.fixups_in(pair.reference, length + 1).empty()) {
        return {Likeness::unproven};
    }
    if (as_text(stripped_.image.bytes_at(pair.stripped, length + 1)) != rest.substr(0, length + 1)) {
        return {Likeness::different};
    }
    return {length == 0 ? Likeness::unproven : Likeness::same};  // a number may begin with a zero byte
}

void Comparison::add_targets(Judgement& judgement, const Target& ours, const Target& theirs) {
    if (judgement.likeness == Likeness::different) return;
    Likeness likeness = Likeness::unproven;
    if (ours.is_inside() && theirs.is_inside()) {
        likeness = follow({ours.address, theirs.address}, judgement.implied);
    } else if (!ours.import.empty() && !theirs.import.empty()) {
        likeness = ours == theirs ? Likeness::same : Likeness::different;
    } else if (ours.is_inside() && !theirs.import.empty()) {
        // An archive imports what the linker adds from libgcc.
        if (our_anchors_.contains(ours.address)) likeness = Likeness::different;
    } else if (!ours.import.empty() && theirs.is_inside()) {
        const Definition* definition = reference_.image.definition_around(theirs.address);
        if (definition == nullptr || !definition->is_global || their_anchors_.contains(theirs.address)) {
            likeness = Likeness::different;
        }
    }
    judgement.likeness = std::min(judgement.likeness, likeness);
}

/// The likeness of two things that are referred to from the same place in both builds.
Likeness Comparison::follow(Pair pair, std::vector<Pair>& implied) {
    const Routine* ours = stripped_.routine_around(pair.stripped);
    const Routine* theirs = reference_.routine_around(pair.reference);
    if (ours != nullptr && theirs != nullptr) {
        const bool same_offset = pair.stripped - ours->address == pair.reference - theirs->address;
        if (!same_offset && ours->layout == theirs->layout) return Likeness::different;
        pair = {ours->address, theirs->address};
    }
    if (std::ranges::binary_search(exports_.anchors, pair)) return Likeness::same;
    if (our_anchors_.contains(pair.stripped) || their_anchors_.contains(pair.reference))
        return Likeness::different;

    // A linker merges equal constants, so their addresses imply nothing.
    if (!is_constant(reference_.image, pair.reference)) implied.push_back(pair);
    if (ours != nullptr && theirs != nullptr && ours->shape != theirs->shape) {
        // It is one function that was changed, unless either has its like elsewhere.
        const bool has_like = their_shapes_.contains(ours->shape) || our_shapes_.contains(theirs->shape);
        return has_like ? Likeness::different : Likeness::unproven;
    }
    return depth_ < deepest_chain ? judge(pair).likeness : Likeness::unproven;
}

}  // namespace mpiprof::matching
