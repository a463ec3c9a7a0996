// Chooses, module by module, between the names found now and those that a run's cache holds.
#pragma once

#include "resolver/model/symbols.hpp"

namespace mpiprof {

struct ChosenNames {
    Symbols symbols;
    bool improved = false;  ///< some module has better names than it had
};

/// `fresh` names `profile`. A module keeps its earlier names where those are better; the two profiles may
/// differ, as when a job has gone on. Without `keep_matches`, names from matched code are not kept.
ChosenNames choose_better_names(const Profile& profile, Symbols fresh, const Profile& earlier_profile,
                                const Symbols& earlier, bool keep_matches);

}  // namespace mpiprof
