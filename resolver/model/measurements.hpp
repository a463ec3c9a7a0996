// The model is plain data: what was measured, and the names of its code. It reads no file and analyses
// nothing.
//
// Measurements holds all that was read from the inputs. Its Profile has the tables that all ranks share
// (modules, locations, stacks), and for each rank its costs, tallies, series and snapshots, which point into
// those tables. Symbols is a table of names beside it.
#pragma once

#include <compare>
#include <map>
#include <memory>

#include "resolver/model/profile.hpp"
#include "wrappers/rundir/loader_record.hpp"

namespace mpiprof {

/// The loader's ways to find a library, in the order in which they take effect.
enum class SearchRule {
    forced,
    preload,
    rpath,
    ld_library_path,
    runpath,
    cache,
    default_folder,
    path,
    unknown
};

struct FoundBy {
    SearchRule rule = SearchRule::unknown;
    bool inferred = false;
    std::string tag_owner;  ///< for rpath and runpath: the path of the object that has the tag

    auto operator<=>(const FoundBy&) const = default;
};

/// In rising order.
using Ranks = std::vector<RankNumber>;

/// One file, as found by one rule.
struct LoadedObject {
    std::string name;  ///< the soname; for a program, its path
    bool is_program = false;
    Module module;
    FoundBy found_by;
    Ranks ranks;

    // These three are as the first of the ranks saw them.
    std::string opened_as;
    std::string library_path;
    bool dlopened = false;
};

/// An index into LoadedLibraries::objects.
using ObjectIndex = std::size_t;

/// What all ranks loaded. Like the modules it is a table that they share: equal loads are one entry.
struct LoadedLibraries {
    std::map<RankNumber, std::string> hosts;
    std::vector<LoadedObject> objects;
    std::map<std::vector<ObjectIndex>, Ranks> load_orders;  ///< of each process
    std::map<LoaderRecord, Ranks> settings;

    /// Loads that the launching shell would have made differently, with its choice.
    std::map<std::pair<ObjectIndex, LibraryCopy>, Ranks> unexpected;

    /// Damaged records. The run's own have no ranks.
    std::vector<std::pair<Problem, Ranks>> damage;

    Ranks not_started;     ///< the loader gave up on the program
    bool stopped = false;  ///< by --no-run
};

struct CacheState;

struct Measurements {
    Profile profile;

    // Only a single run directory has these.
    std::optional<LoadedLibraries> libraries;
    std::vector<Profile> repetitions;  ///< the second and later runs of --repeat; their profiles are not read
    std::shared_ptr<const CacheState> cache;  ///< passes the run's cache from import_inputs to symbolize
};

}  // namespace mpiprof
