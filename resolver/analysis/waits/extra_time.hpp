// Names the functions in which some ranks spent more time than others did.
#pragma once

#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "resolver/analysis/costs/roles.hpp"

namespace mpiprof {

/// A function as it was reached through its callers.
struct FunctionPath {
    Id<FunctionPath> caller;
    FunctionId function;
    bool is_in_mpi = false;
    bool is_file_call = false;  ///< it ends in one of libc's, such as write
};
using FunctionPathId = Id<FunctionPath>;

/// The time on one path, on both sides of a comparison.
struct ComparedTime {
    double late = 0;
    double others = 0;
    double variance = 0;  ///< of their difference, by the chance of sampling

    double extra() const { return late - others; }
    bool is_distinct() const { return late >= 2 * others; }
    void operator+=(const ComparedTime& more);
};
using ComparedPaths = std::map<FunctionPathId, ComparedTime>;

struct ExtraFunction {
    FunctionId function;
    double share = 0;          ///< of all the extra time
    bool is_distinct = false;  ///< the late ranks spend at least twice as long in it, which no noise does
};

/// Whether more of it means that a rank did more work, and so came later. Cache misses do not.
bool measures_work(const Metric& metric);

class FunctionPaths {
public:
    static constexpr FunctionPathId root{0};

    /// It keeps the references.
    FunctionPaths(const Profile& profile, const Symbols& symbols, const Roles& roles);

    const FunctionPath& operator[](FunctionPathId id) const { return paths_[id]; }

    /// Without a location, the path stays as it is.
    FunctionPathId extend(FunctionPathId caller, LocationId location);

    /// The largest first, each as deep in the calls as the difference can be told from chance. A function
    /// whose many callees each add a little stands for them all.
    std::vector<ExtraFunction> explain(const ComparedPaths& compared) const;

    /// The same from the profiles of the whole run. Without `others` it tells what the `late` ranks do.
    std::vector<ExtraFunction> compare_ranks(std::span<const RankId> late, std::span<const RankId> others);

private:
    class Explanation;

    FunctionPathId path_of(StackId stack);
    void add_profiles(std::span<const RankId> ranks, double ComparedTime::*side, ComparedPaths& compared);

    const Profile& profile_;
    const Symbols& symbols_;
    const Roles& roles_;
    Table<FunctionPath> paths_;
    std::unordered_map<std::uint64_t, FunctionPathId> callees_;
    std::unordered_map<std::uint32_t, FunctionPathId> of_stacks_;
};

}  // namespace mpiprof
