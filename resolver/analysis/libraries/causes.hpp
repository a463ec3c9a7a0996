// Why ranks loaded one copy of a library and not the one that the user probably meant.
#pragma once

#include <string>

#include "resolver/import/loads/census.hpp"
#include "wrappers/message/problem.hpp"

namespace mpiprof {

/// The cause and the remedy, for `ranks` that loaded `loaded` instead of the file `wanted`.
Problem explain_choice(const LibraryCensus& census, const LoadedObject& loaded, const Ranks& ranks,
                       const std::string& wanted);

/// Those of `ranks` whose hosts lack a folder of the user's LD_LIBRARY_PATH, by folder.
std::map<std::string, Ranks> missing_folders(const LibraryCensus& census, const Ranks& ranks);

/// "/home/me/lib64 does not exist on node2"
std::string describe_missing_folder(const LibraryCensus& census, const std::string& folder,
                                    const Ranks& ranks);

}  // namespace mpiprof
