// The checks that verdicts.cpp leaves to other files, and the explanations that all checks share.
#pragma once

#include <string>
#include <vector>

#include "resolver/analysis/libraries/verdicts.hpp"

namespace mpiprof {

/// Appends a verdict for each library of which ranks loaded different builds. Those that the user's own
/// settings chose come first.
void judge_disagreements(const LoadedLibraries& loads, std::vector<LibraryVerdict>& verdicts);

/// Appends a verdict for each forced library whose functions an earlier object also defines.
/// Opens files only where something was forced. Those that are gone or changed take no part.
void judge_shadowing(const LoadedLibraries& loads, std::vector<LibraryVerdict>& verdicts);

/// The cause and the remedy, for `ranks` that loaded `loaded` instead of the file `wanted`.
Problem explain_choice(const LoadedLibraries& loads, const LoadedObject& loaded, const Ranks& ranks,
                       const std::string& wanted);

/// Those of `ranks` whose hosts lack a folder of the user's LD_LIBRARY_PATH, by folder.
std::map<std::string, Ranks> missing_folders(const LoadedLibraries& loads, const Ranks& ranks);

/// "/home/me/lib64 does not exist on node2"
std::string describe_missing_folder(const LoadedLibraries& loads, const std::string& folder,
                                    const Ranks& ranks);

}  // namespace mpiprof
