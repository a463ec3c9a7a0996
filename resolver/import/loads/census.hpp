// What all ranks loaded, with equal loads merged. It comes from the records alone: no binary is opened.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "resolver/import/loads/search_rule.hpp"
#include "resolver/model/module.hpp"
#include "wrappers/message/ranges.hpp"
#include "wrappers/rundir/loader_record.hpp"

namespace mpiprof {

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

/// An index into LibraryCensus::objects.
using ObjectIndex = std::size_t;

struct LibraryCensus {
    std::map<RankNumber, std::string> hosts;
    std::vector<LoadedObject> objects;
    std::map<std::vector<ObjectIndex>, Ranks> load_orders;  ///< of each process
    std::map<LoaderRecord, Ranks> settings;

    /// Loads that the launching shell would have made differently, with its choice.
    std::map<std::pair<ObjectIndex, LibraryCopy>, Ranks> unexpected;

    /// Records that tell less than they should. The run's own have no ranks.
    std::vector<std::pair<Problem, Ranks>> damage;

    Ranks not_started;     ///< the loader gave up on the program
    bool stopped = false;  ///< by --no-run
};

/// Throws an Error where `run` is no run directory.
LibraryCensus read_census(const std::string& run, unsigned jobs = 0);

/// The steps of that, for processes that share the ranks out. `later` has only higher ranks.
LibraryCensus read_census_part(const std::string& run, std::span<const RankNumber> ranks, unsigned jobs);
void append_census(LibraryCensus& census, LibraryCensus later);
void attach_saved_objects(LibraryCensus& census, const std::string& run);

/// Adds what a profiler saw mapped in one rank. Ranks must come in rising order.
void add_mapped_modules(LibraryCensus& census, RankNumber rank, const std::string& host,
                        const std::vector<Module>& modules);

/// Sorted, and each once.
std::vector<std::string> hosts_of(const LibraryCensus& census, const Ranks& ranks);

/// "ranks 2-3 (node2)". Where the whole job ran on one host, that is left out.
std::string name_ranks(const LibraryCensus& census, const Ranks& ranks);

/// Whether --match `text` takes the object: a part of its name or path, in either case.
bool matches(const LoadedObject& object, const std::string& text);

}  // namespace mpiprof
