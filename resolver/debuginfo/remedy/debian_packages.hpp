// What dpkg and apt know, read from their files: starting either takes longer than a whole report.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>

namespace mpiprof {

struct DebianPackage {
    std::string name;
    std::string version;
    std::string architecture;
    std::string source;
    std::string component;  ///< "main", "non-free"
};

/// Each question reads its part of the system under `root` once. Not for several threads.
class DebianPackages {
public:
    explicit DebianPackages(std::string root) : root_{std::move(root)} {}

    /// The installed package that holds this program or library.
    std::optional<DebianPackage> owner_of(const std::string& path);

    /// The package in apt's lists that holds the debug file of this build-id.
    std::optional<DebianPackage> debug_package_for(const std::string& build_id);

private:
    void read_file_lists();
    void read_apt_lists();

    std::string root_;
    std::optional<std::unordered_map<std::string, std::string>> owners_;  ///< path to "name" or "name:amd64"
    std::optional<std::string> debug_stanzas_;
};

}  // namespace mpiprof
