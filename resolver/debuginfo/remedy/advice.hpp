// Tells the user why a module has no names, and what would give them.
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "resolver/debuginfo/file_finder.hpp"
#include "resolver/debuginfo/remedy/debian_packages.hpp"
#include "resolver/model/module.hpp"

namespace mpiprof {

/// How a user without root gets debug files from the distribution that a profile was recorded on.
/// Its answers are lines of advice, or empty where it has none. Safe from several threads.
class Distribution {
public:
    /// The system under --sysroot, else this one.
    explicit Distribution(const std::string& sysroot);

    /// For a file that this system has at `path`.
    std::string package_for_file(const std::string& path, const std::string& build_id);

    /// For a file that it may not have, or not in this version.
    std::string package_for_build(const std::string& build_id);

    std::string package_for_kernel(const std::string& release) const;

private:
    enum class Family { debian, ubuntu, red_hat, suse, other };

    std::string dbgsym_download(const DebianPackage& package) const;

    Family family_ = Family::other;
    std::string server_;  ///< its public debuginfod
    std::mutex mutex_;
    DebianPackages packages_;
};

/// The refusals that the user would not expect: a file that changed, a rebuild, a missing dwz file.
std::vector<Problem> refusal_warnings(const Module& module, const ModuleFiles& files);

/// As FileFinder::remedy.
/// Without a distribution it names no package.
std::string naming_remedy(const Module& module, const ModuleFiles& files, Distribution* distribution);

}  // namespace mpiprof
