// What changed between two profiles, in absolute cost summed over ranks.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "resolver/analysis/costs/summary.hpp"

namespace mpiprof {

struct Report;

struct Change {
    Cost before = 0;
    Cost after = 0;
    double noise = 0;  ///< a difference up to this may be chance; 0 for exact tools

    Cost difference() const { return after - before; }
    bool within_noise() const;

    /// Whether it rose by more than so many percent, and by more than noise.
    bool grew_beyond(double percent) const;

    /// Those beyond noise rank first, and then the larger.
    std::pair<bool, Cost> importance() const;
};

/// A function by its name, since a rebuild moves its address. Folded costs have rows of their own.
struct FunctionChange {
    std::string name;
    std::string module;  ///< its path; empty for a folded row
    bool matched = false;
    bool unverified = false;
    Change self;
    std::string symbol;  ///< the linker's name, in the second profile if that has the function
    std::string source;  ///< see FunctionKey
};

/// An event of the whole job, or a region by its path.
struct CountChange {
    std::string name;
    std::string unit;  ///< as a Metric's
    Change count;
};

/// The programs and libraries that some ranks loaded.
struct LoadedModules {
    std::vector<Module> modules;
    bool complete = true;  ///< false where a record of them is lost, so that absence proves nothing
};

struct Build {
    std::string path;
    std::string build_id;
    std::uint64_t code_hash = 0;  ///< of a file without build-id, where a run recorded it

    auto operator<=>(const Build&) const = default;
};

/// A library or program of which the two runs loaded different builds, or only one loaded any.
struct LibraryChange {
    std::string name;
    std::vector<Build> before;
    std::vector<Build> after;
};

struct Difference {
    Metric metric;
    std::size_t ranks_before = 0;
    std::size_t ranks_after = 0;
    Change total;
    std::optional<Change> wall;  ///< of the longest rank, where both are runs
    /// The same without the time that the ranks waited for cores; only of sampled runs, which measure that.
    std::optional<Change> undisturbed_wall;
    std::vector<FunctionChange> functions;  ///< by falling importance
    std::vector<LibraryChange> libraries;
    std::vector<CountChange> events;   ///< only of counting runs, which have no functions or libraries
    std::vector<CountChange> regions;  ///< their counts of `metric`, by falling importance
    std::vector<Problem> warnings;
};

struct ComparedProfile {
    const Profile& profile;
    const Symbols& symbols;
    LoadedModules loaded;  ///< a profile's own modules are only those that got a sample
};

/// Throws an Error where the two share no metric.
Difference compare(const ComparedProfile& before, const ComparedProfile& after, View view);

/// "+12.5%", "new" or "gone"
std::string relative_change(const Change& change);

Report difference_report(const Difference& difference);

/// The warning for ranks that the "first" or "second" side does not have whole.
Problem incomplete_ranks(const std::string& ordinal, const std::vector<RankNumber>& ranks);

}  // namespace mpiprof
