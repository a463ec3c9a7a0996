// A function that was changed makes no claims on its callees, but it can still speak against a name.
#pragma once

#include <set>
#include <unordered_map>
#include <vector>

#include "resolver/match/routines.hpp"

namespace mpiprof::matching {

/// What is known to be the same in both builds, whether its code is equal or not.
struct Partners {
    std::unordered_map<Address, Address> in_reference;
    std::unordered_map<Address, Address> in_stripped;
};

class CallerCheck {
public:
    CallerCheck(const Build& stripped, const Build& reference);

    /// Whether the functions that refer to these two tell them apart.
    bool objects(const Routine& ours, const Routine& theirs, const Partners& partners) const;

private:
    using Callers = std::vector<const Routine*>;

    std::unordered_map<Address, Callers> our_callers_;
    std::unordered_map<Address, Callers> their_callers_;
    std::set<std::pair<Address, std::string_view>> their_calls_;  ///< a caller, and the name of a callee
};

}  // namespace mpiprof::matching
