// This folder finds the files that can name a module's code. Each source (source.hpp) proposes files: the
// module's own path, --debug-dir, an installed debug package, a debuginfod server. The search
// (file_search.hpp) checks every file against what the profile recorded, keeps the best, and notes why each
// was used or rejected. Where names are still missing, remedy/ says which package has them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "resolver/debuginfo/symbol_search.hpp"
#include "resolver/elf/elf_file.hpp"
#include "resolver/model/symbols.hpp"
#include "wrappers/message/problem.hpp"

namespace mpiprof {

/// The values of Candidate::found_by that code compares with.
inline constexpr const char* by_own_path = "the file itself";
inline constexpr const char* by_sysroot = "--sysroot";
inline constexpr const char* by_mini_debuginfo = "MiniDebugInfo";
inline constexpr const char* by_debuginfod = "debuginfod";

/// Only files that may name the module's addresses. Any of them may be null, and two may be one.
struct ModuleFiles {
    std::shared_ptr<const ElfFile> code;        ///< has the instructions and .eh_frame
    std::shared_ptr<const ElfFile> debug;       ///< the best source of names: DWARF, else a symbol table
    std::shared_ptr<const ElfFile> supplement;  ///< the dwz file of `debug`
    std::vector<Segment> segments;              ///< of the file that ran; empty where they cannot be known
    bool verified = false;
    std::vector<Candidate> candidates;
    std::vector<std::string> other_builds;  ///< refused files of the same soname that have symbols
    std::vector<Problem> warnings;
};

/// Whether a look-up is worth a download.
enum class Reach { local, servers };

/// Whether a remedy is worth reading the system's lists of packages.
enum class Packages { searched, skipped };

class FileFinder {
public:
    /// Throws an Error for a folder or package of `search` that cannot be read.
    explicit FileFinder(SymbolSearch search, Progress& progress = Progress::silent());
    ~FileFinder();

    /// Safe from several threads.
    ModuleFiles find(const Module& module, Reach reach) const;

    /// What would name the module's unnamed code: the package and the command that fetches it, or the re-run.
    std::string remedy(const Module& module, const ModuleFiles& files,
                       Packages packages = Packages::searched) const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace mpiprof
