// Finds out what the ranks loaded, from their records alone: no binary is opened.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "resolver/import/loads/search_rule.hpp"
#include "resolver/model/measurements.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/rundir/rank_record.hpp"

namespace mpiprof {

/// The records that tell how a rank ran and what it loaded.
struct RankRecords {
    std::optional<RankStart> start;
    std::optional<RankEnd> end;
    std::vector<ProcessImage> images;
    LoaderRecord loader;

    std::vector<Problem> start_damage;
    std::vector<Problem> end_damage;
    std::vector<Problem> load_damage;  ///< of the images and the loader's record
};

RankRecords read_rank_records(const RankFolder& folder);

/// What one rank loaded, as input for a LibraryMerger.
LoadedLibraries libraries_of_rank(RankNumber rank, const RankRecords& records,
                                  const std::vector<ExpectedLibraries>& expected);

/// Joins what ranks loaded, so that equal objects are one entry.
class LibraryMerger {
public:
    /// `later` has only higher ranks than all that was added before.
    void add(LoadedLibraries later);

    LoadedLibraries take() && { return std::move(all_); }

private:
    ObjectIndex index_of(LoadedObject object);

    LoadedLibraries all_;
    std::unordered_multimap<std::string, ObjectIndex> by_path_;
};

/// Reads only the libraries of a run, and so no profile. Throws an Error where `run` is no run directory.
LoadedLibraries read_libraries(const std::string& run, unsigned jobs = 0);

/// What only the run as a whole has, in place of a rank: the damage of its own records.
LoadedLibraries libraries_of_run(const std::vector<Problem>& damage);

/// What a profiler saw mapped in one rank, as input for a LibraryMerger.
LoadedLibraries libraries_of_profile(RankNumber rank, const std::string& host, const Table<Module>& modules);

/// Sorted, and each once.
std::vector<std::string> hosts_of(const LoadedLibraries& loads, const Ranks& ranks);

/// "ranks 2-3 (node2)". Where the whole job ran on one host, that is left out.
std::string name_ranks(const LoadedLibraries& loads, const Ranks& ranks);

/// Whether --match `text` takes the object: a part of its name or path, in either case.
bool matches(const LoadedObject& object, const std::string& text);

/// Whether `path` is something to read rather than a program to run: a folder, or a profile.
bool is_recording(const std::string& path);

/// Throws an Error where nothing can be read. What was read only in part adds to `warnings`.
LoadedLibraries read_libraries_of(const std::vector<std::string>& names, std::vector<Problem>& warnings);

/// One for each run that `name` holds, and one for all its profilers' own files.
std::vector<LoadedLibraries> read_libraries_of_each(const std::string& name);

}  // namespace mpiprof
