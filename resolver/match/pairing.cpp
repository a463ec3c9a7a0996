// Two kinds of evidence make a pair: a known pair refers to both from the same place, or each is the only
// one of its shape that fits the other. Whatever meets contrary evidence is disputed, and the work starts
// again without it, so that no name rests on it.
#include "resolver/match/pairing.hpp"

#include <map>
#include <set>
#include <unordered_map>

#include "resolver/match/comparison.hpp"

namespace mpiprof::matching {
namespace {

using CallersByAddress = std::unordered_map<Address, std::vector<const Routine*>>;

/// Has an entry for every function.
CallersByAddress find_callers(const Build& build) {
    CallersByAddress callers;
    for (const Routine& routine : build.routines) {
        callers.try_emplace(routine.address);
        for (const Target& target : routine.references) {
            const Routine* callee = target.is_inside() ? build.routine_around(target.address) : nullptr;
            if (callee == nullptr) continue;
            std::vector<const Routine*>& known = callers[callee->address];
            if (known.empty() || known.back() != &routine) known.push_back(&routine);
        }
    }
    return callers;
}

/// What is known to be the same in both builds, whether its code is equal or not.
struct Partners {
    std::unordered_map<Address, Address> in_reference;
    std::unordered_map<Address, Address> in_stripped;
};

/// A function that was changed proves nothing about its callees, but it can still speak against a name.
class CallerCheck {
public:
    CallerCheck(const Build& stripped, const Build& reference);

    /// Whether the functions that refer to these two tell them apart.
    bool contradict(const Routine& ours, const Routine& theirs, const Partners& partners) const;

private:
    using Callers = std::vector<const Routine*>;

    std::unordered_map<Address, Callers> our_callers_;
    std::unordered_map<Address, Callers> their_callers_;
    std::set<std::pair<Address, std::string_view>> their_calls_;  ///< a caller, and the name of a callee
};

CallerCheck::CallerCheck(const Build& stripped, const Build& reference)
    : our_callers_{find_callers(stripped)}, their_callers_{find_callers(reference)} {
    for (const Routine& callee : reference.routines) {
        for (const Routine* caller : their_callers_.at(callee.address))
            their_calls_.emplace(caller->address, callee.name);
    }
}

bool CallerCheck::contradict(const Routine& ours, const Routine& theirs, const Partners& partners) const {
    const Callers& our_callers = our_callers_.at(ours.address);
    const Callers& their_callers = their_callers_.at(theirs.address);
    bool is_confirmed = false;
    for (const Routine* caller : our_callers) {
        const auto partner = partners.in_reference.find(caller->address);
        if (partner == partners.in_reference.end()) continue;
        if (!their_calls_.contains({partner->second, theirs.name})) return true;
        is_confirmed = true;
    }
    if (is_confirmed) return false;
    if (our_callers.empty()) return !their_callers.empty();

    // None of our callers is known. One of theirs must be free to be it; a global one may well be new.
    return std::ranges::all_of(their_callers, [&](const Routine* caller) {
        return caller->is_global || partners.in_stripped.contains(caller->address);
    });
}

/// The instructions that make up for a callee or variable that could not be compared.
constexpr std::size_t convincing_length = 24;

/// Larger groups of one shape are trivial functions, and are left to their callers.
constexpr std::size_t most_combinations = 100'000;

struct ShapeClass {
    std::vector<const Routine*> ours;
    std::vector<const Routine*> theirs;
};

/// What all attempts share.
struct PairingState {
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
    explicit Attempt(PairingState& state) : state_{state} {}

    /// Returns whether it ended without a new dispute.
    bool run() {
        for (const Pair& anchor : state_.exports.anchors) {
            partners_.in_reference.emplace(anchor.stripped, anchor.reference);
            partners_.in_stripped.emplace(anchor.reference, anchor.stripped);
            pending_.push_back(anchor);
        }
        do {
            settle_pending();
            for (const auto& [shape, members] : state_.classes) pair_by_shape(members);
        } while (!pending_.empty());
        check_callers();

        const std::size_t before = state_.disputed.size();
        state_.disputed.merge(disputes_);
        return state_.disputed.size() == before;
    }

    std::vector<MatchedRoutine> matches() const {
        std::vector<MatchedRoutine> result;
        for (const auto& [address, matched] : named_) result.push_back(matched);
        return result;
    }

private:
    bool contradicts(const Pair& pair) const {
        const auto partner = partners_.in_reference.find(pair.stripped);
        if (partner != partners_.in_reference.end()) return partner->second != pair.reference;
        return partners_.in_stripped.contains(pair.reference);
    }

    bool is_disputed(const Pair& pair) const { return state_.disputed.contains(pair.stripped); }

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
            const Judgement& judgement = state_.comparison.judge(pair);
            if (judgement.likeness == Likeness::different || rests_on_dispute(pair, judgement)) continue;
            for (const Pair& implied : judgement.implied) claim(implied);
            const Routine* ours = state_.stripped.routine_around(pair.stripped);
            const Routine* theirs = state_.reference.routine_around(pair.reference);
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
        const Judgement& judgement = state_.comparison.judge({ours.address, theirs.address});
        return judgement.likeness != Likeness::different &&
               std::ranges::none_of(judgement.implied,
                                    [&](const Pair& implied) { return contradicts(implied); });
    }

    bool is_convincing(const Routine& ours, const Routine& theirs) {
        const Pair pair{ours.address, theirs.address};
        const Judgement& judgement = state_.comparison.judge(pair);
        const std::size_t needed =
            judgement.likeness == Likeness::same ? significant_length : convincing_length;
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
        std::unordered_map<const Routine*, std::size_t> times_chosen;
        for (std::size_t index = 0; index < open.ours.size(); ++index) {
            for (const Routine* theirs : open.theirs) {
                if (!fits(*open.ours[index], *theirs)) continue;
                choices[index].push_back(theirs);
                ++times_chosen[theirs];
            }
        }
        for (std::size_t index = 0; index < open.ours.size(); ++index) {
            const std::vector<const Routine*>& found = choices[index];
            // Copies of one static function from a header cannot be told apart, and need not be.
            const bool is_clear = !found.empty() && std::ranges::all_of(found, [&](const Routine* theirs) {
                return theirs->name == found.front()->name && times_chosen[theirs] <= found.size();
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
            const MatchedRoutine& matched = named_.at(address);
            if (state_.callers.contradict(*matched.stripped, *matched.reference, partners_))
                disputes_.insert(address);
        }
    }

    PairingState& state_;
    Partners partners_;
    std::vector<Pair> pending_;
    std::map<Address, MatchedRoutine> named_;
    std::unordered_set<Address> by_shape_;
    std::unordered_set<Address> disputes_;
};

}  // namespace

std::vector<MatchedRoutine> pair_routines(const Build& stripped, const Build& reference,
                                          const Exports& exports) {
    PairingState state{stripped, reference, exports};
    for (const Routine& routine : stripped.routines) state.classes[routine.shape].ours.push_back(&routine);
    for (const Routine& routine : reference.routines) state.classes[routine.shape].theirs.push_back(&routine);
    std::erase_if(state.classes,
                  [](const auto& entry) { return entry.second.ours.empty() || entry.second.theirs.empty(); });
    while (true) {
        Attempt attempt{state};
        if (attempt.run()) return attempt.matches();
    }
}

}  // namespace mpiprof::matching
