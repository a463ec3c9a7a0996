// Judges whether two things, one in each build, can be the same: by their contents, and by all they refer to.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "resolver/match/pairing.hpp"

namespace mpiprof::matching {

enum class Likeness {
    different,  ///< there is evidence against it
    unproven,   ///< there is none, but some part could not be compared
    same,
};

struct Judgement {
    Likeness likeness = Likeness::same;

    /// The functions, tables and variables that must be the same if these two are.
    std::vector<Pair> implied;
};

class Comparison {
public:
    Comparison(const Build& stripped, const Build& reference, const Exports& exports);

    /// For two functions or two pieces of data. The result lasts as long as this object.
    const Judgement& judge(Pair pair);

private:
    struct PairHash {
        std::size_t operator()(const Pair& pair) const noexcept {
            return pair.stripped * 1000003 + pair.reference;
        }
    };

    Judgement judge_routines(const Routine& ours, const Routine& theirs);
    Judgement judge_data(Pair pair);
    Judgement judge_text(Pair pair) const;
    void add_targets(Judgement& judgement, const Target& ours, const Target& theirs);
    Likeness follow(Pair pair, std::vector<Pair>& implied);

    const Build& stripped_;
    const Build& reference_;
    const Exports& exports_;
    std::unordered_set<Address> our_anchors_;
    std::unordered_set<Address> their_anchors_;
    std::unordered_set<std::uint64_t> our_shapes_;
    std::unordered_set<std::uint64_t> their_shapes_;
    std::unordered_map<Pair, Judgement, PairHash> judgements_;
    int depth_ = 0;
};

}  // namespace mpiprof::matching
