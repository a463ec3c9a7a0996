// The answer of `mpiprof libs`: the recorded loads, with what the files themselves add where they can be
// found.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "resolver/debuginfo/file_finder.hpp"
#include "resolver/import/loads/libraries.hpp"
#include "resolver/report/report.hpp"
#include "wrappers/message/problem.hpp"

namespace mpiprof {

struct LibraryRow {
    const LoadedObject* object = nullptr;
    std::string soname;
    std::string debug;  ///< "embedded", "separate", "symbols" or "stripped"; empty where the file is gone
};

/// The objects that define a symbol in some processes. The first answers, and shadows the others.
struct SymbolProviders {
    std::vector<const LoadedObject*> objects;
    Ranks ranks;
};

struct ListingRequest {
    std::string match;
    std::optional<std::string> symbol;
    bool all = false;  ///< a row for each library, however large the job
    unsigned jobs = 0;
};

/// Points into its LoadedLibraries.
struct LibraryListing {
    const LoadedLibraries* loads = nullptr;
    ListingRequest request;
    std::vector<LibraryRow> rows;  ///< what the user's settings chose comes first
    std::vector<SymbolProviders> providers;
    std::vector<Problem> warnings;
    bool ranks_disagree = false;
};

LibraryListing list_libraries(const LoadedLibraries& loads, const ListingRequest& request,
                              const FileFinder& finder);

/// It points into `loads`.
Report library_report(const LibraryListing& listing);

}  // namespace mpiprof
