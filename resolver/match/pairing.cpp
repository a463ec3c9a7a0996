// Two kinds of evidence make a pair: a known pair refers to both from the same place, or each is the only
// one of its shape that fits the other. Whatever meets contrary evidence is disputed, and the work starts
// again without it, so that no name rests on it.
#include "resolver/match/pairing.hpp"

#include <map>

#include "resolver/match/callers.hpp"
#include "resolver/match/comparison.hpp"

namespace mpiprof::matching {
namespace {

/// The instructions that make up for a callee or variable that could not be compared.
constexpr std::size_t convincing_length = 24;

/// Larger crowds of one shape are trivial functions, and are left to their callers.
constexpr std::size_t most_combinations = 100'000;

struct ShapeClass {
    std::vector<const Routine*> ours;
    std::vector<const Routine*> theirs;
};

/// What all attempts share.
struct Puzzle {
    const Build& stripped;
    const Build& reference;
    const Exports& exports;
    Comparison comparison{stripped, reference, exports};
    CallerCheck callers{stripped, reference};
    std::map<std::uint64_t, ShapeClass> classes;
    std::unordered_set<Address> disputed;  ///< in the stripped build
};

class Attempt {
public:
    explicit Attempt(Puzzle& puzzle) : puzzle_{puzzle} {}

    /// Tells whether it ended without a new dispute.
    bool run() {
        for (const Pair& anchor : puzzle_.exports.anchors) {
            partners_.in_reference.emplace(anchor.stripped, anchor.reference);
            partners_.in_stripped.emplace(anchor.reference, anchor.stripped);
            pending_.push_back(anchor);
        }
        do {
            settle_pending();
            for (const auto& [shape, members] : puzzle_.classes) pair_by_shape(members);
        } while (!pending_.empty());
        check_callers();

        const std::size_t before = puzzle_.disputed.size();
        puzzle_.disputed.merge(disputes_);
        return puzzle_.disputed.size() == before;
    }

    std::vector<Namesake> namesakes() const {
        std::vector<Namesake> result;
        for (const auto& [address, namesake] : named_) result.push_back(namesake);
        return result;
    }

private:
    bool contradicts(const Pair& pair) const {
        const auto partner = partners_.in_reference.find(pair.stripped);
        if (partner != partners_.in_reference.end()) return partner->second != pair.reference;
        return partners_.in_stripped.contains(pair.reference);
    }

    bool is_disputed(const Pair& pair) const { return puzzle_.disputed.contains(pair.stripped); }

    void claim(const Pair& pair) {
        if (contradicts(pair)) {
            disputes_.insert(pair.stripped);
            if (const auto rival = partners_.in_stripped.find(pair.reference);
                rival != partners_.in_stripped.end())
                disputes_.insert(rival->second);
        } else if (partners_.in_reference.emplace(pair.stripped, pair.reference).second) {
            partners_.in_stripped.emplace(pair.reference, pair.stripped);
            pending_.push_back(pair);
        }
    }

    /// A claimed pair whose contents bear the claim out is named, and makes its own claims.
    void settle_pending() {
        while (!pending_.empty()) {
            const Pair pair = pending_.back();
            pending_.pop_back();
            const Judgement& judgement = puzzle_.comparison.judge(pair);
            if (judgement.likeness == Likeness::different || rests_on_dispute(pair, judgement)) continue;
            for (const Pair& implied : judgement.implied) claim(implied);
            const Routine* ours = puzzle_.stripped.routine_around(pair.stripped);
            const Routine* theirs = puzzle_.reference.routine_around(pair.reference);
            if (ours != nullptr && theirs != nullptr) name(*ours, *theirs, true);
        }
    }

    bool rests_on_dispute(const Pair& pair, const Judgement& judgement) const {
        return is_disputed(pair) || std::ranges::any_of(judgement.implied, [&](const Pair& implied) {
                   return is_disputed(implied);
               });
    }

    void name(const Routine& ours, const Routine& theirs, bool is_twin) {
        const auto [entry, is_new] = named_.try_emplace(ours.address);
        if (!is_new && entry->second.reference->name != theirs.name) disputes_.insert(ours.address);
        entry->second = {&ours, &theirs, is_twin};
    }

    bool fits(const Routine& ours, const Routine& theirs) {
        const Judgement& judgement = puzzle_.comparison.judge({ours.address, theirs.address});
        return judgement.likeness != Likeness::different &&
               std::ranges::none_of(judgement.implied,
                                    [&](const Pair& implied) { return contradicts(implied); });
    }

    bool is_convincing(const Routine& ours, const Routine& theirs) {
        const Pair pair{ours.address, theirs.address};
        const Judgement& judgement = puzzle_.comparison.judge(pair);
        const std::size_t needed = judgement.likeness == Likeness::same ? telling_length : convincing_length;
        return ours.length >= needed && !rests_on_dispute(pair, judgement);
    }

    void pair_by_shape(ShapeClass open) {
        std::erase_if(open.ours, [&](const Routine* routine) {
            return partners_.in_reference.contains(routine->address);
        });
        std::erase_if(open.theirs, [&](const Routine* routine) {
            return partners_.in_stripped.contains(routine->address);
        });
        if (open.ours.size() * open.theirs.size() > most_combinations) return;

        std::vector<std::vector<const Routine*>> choices(open.ours.size());
        std::unordered_map<const Routine*, std::size_t> suitors;
        for (std::size_t index = 0; index < open.ours.size(); ++index) {
            for (const Routine* theirs : open.theirs) {
                if (!fits(*open.ours[index], *theirs)) continue;
                choices[index].push_back(theirs);
                ++suitors[theirs];
            }
        }
        for (std::size_t index = 0; index < open.ours.size(); ++index) {
            const std::vector<const Routine*>& found = choices[index];
            // Copies of one static function from a header cannot be told apart, and need not be.
            const bool is_clear = !found.empty() && std::ranges::all_of(found, [&](const Routine* theirs) {
                return theirs->name == found.front()->name && suitors[theirs] <= found.size();
            });
            if (is_clear) choose(*open.ours[index], *found.front(), found.size() == 1);
        }
    }

    void choose(const Routine& ours, const Routine& theirs, bool is_only_choice) {
        if (!is_convincing(ours, theirs)) return;
        by_shape_.insert(ours.address);
        name(ours, theirs, is_only_choice);
        if (is_only_choice) claim({ours.address, theirs.address});
    }

    void check_callers() {
        for (const Address address : by_shape_) {
            const Namesake& namesake = named_.at(address);
            if (puzzle_.callers.objects(*namesake.stripped, *namesake.reference, partners_))
                disputes_.insert(address);
        }
    }

    Puzzle& puzzle_;
    Partners partners_;
    std::vector<Pair> pending_;
    std::map<Address, Namesake> named_;
    std::unordered_set<Address> by_shape_;
    std::unordered_set<Address> disputes_;
};

}  // namespace

std::vector<Namesake> pair_routines(const Build& stripped, const Build& reference, const Exports& exports) {
    Puzzle puzzle{stripped, reference, exports};
    for (const Routine& routine : stripped.routines) puzzle.classes[routine.shape].ours.push_back(&routine);
    for (const Routine& routine : reference.routines)
        puzzle.classes[routine.shape].theirs.push_back(&routine);
    std::erase_if(puzzle.classes,
                  [](const auto& entry) { return entry.second.ours.empty() || entry.second.theirs.empty(); });
    while (true) {
        Attempt attempt{puzzle};
        if (attempt.run()) return attempt.namesakes();
    }
}

}  // namespace mpiprof::matching
