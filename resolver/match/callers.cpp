#include "resolver/match/callers.hpp"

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

}  // namespace

CallerCheck::CallerCheck(const Build& stripped, const Build& reference)
    : our_callers_{find_callers(stripped)}, their_callers_{find_callers(reference)} {
    for (const Routine& callee : reference.routines) {
        for (const Routine* caller : their_callers_.at(callee.address))
            their_calls_.emplace(caller->address, callee.name);
    }
}

bool CallerCheck::objects(const Routine& ours, const Routine& theirs, const Partners& partners) const {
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

}  // namespace mpiprof::matching
