// Keeps the listing of a large job on one screen: most of its hundred libraries tell the same story.
#pragma once

#include "resolver/analysis/libraries/listing.hpp"

namespace mpiprof {

/// Libraries of one folder that the same ranks found by the same rule.
struct RowGroup {
    std::string folder;
    std::vector<const LibraryRow*> rows;
};

struct GroupedRows {
    std::vector<const LibraryRow*> single;  ///< those whose soname has several rows come first
    std::vector<RowGroup> groups;  ///< as the listing's rows: the user's choices first, plug-ins last
    std::size_t left_out = 0;
};

/// A short listing, one of a small job, and one with `request.all` keep every row single.
GroupedRows group_rows(const LibraryListing& listing);

}  // namespace mpiprof
