// resolver/export is `mpiprof resolve`. It names the code of profiles, and writes what the profilers' own
// viewers need to show those names. batches.hpp sorts the inputs, viewer_files.hpp makes the files, and
// output_folder.hpp makes sure that no measurement, and no file of the user, is overwritten.
#pragma once

#include <string>
#include <vector>

#include "resolver/pipeline/pipeline.hpp"

namespace mpiprof {

/// The result for one run, or for the loose files of one tool.
struct Resolution {
    std::string subject;  ///< "callgrind.out.4711", "4 perf files"
    ResolvedProfile resolved;
    std::vector<std::string> written;
    std::vector<std::string> commands;  ///< each opens the first of what was written
    std::vector<Problem> warnings;      ///< the profile's and the symbols' too
};

/// Throws an Error, before it writes anything, where a file in `folder` would be lost.
std::vector<Resolution> resolve_profiles(const LoadRequest& request, const std::string& folder,
                                         Progress& progress = Progress::silent());

}  // namespace mpiprof
