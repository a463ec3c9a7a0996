// The files of --debug-dir and --package, known by their content and not by their names.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "resolver/debuginfo/source.hpp"
#include "wrappers/message/problem.hpp"

namespace mpiprof {

/// The largest real debug packages, those of kernels, unpack to about 7 GiB in 30,000 members.
inline constexpr std::uint64_t max_package_size = std::uint64_t{32} << 30;
inline constexpr std::uint64_t max_package_members = 1'000'000;

/// Unpacks the ELF files of a .deb, .ddeb, .rpm or tar into the user's cache, once, and returns their folder.
/// Several processes may ask at once. Throws an Error.
std::filesystem::path unpack_package(const std::string& package, Progress& progress);

class UserFiles {
public:
    /// Unpacks the packages and reads the head of every ELF file. Throws an Error.
    UserFiles(const SymbolSearch& search, Progress& progress);

    /// The files with the wanted build-id.
    Leads by_build_id(const Wanted& wanted) const;

    /// The files that may be the module, or another build of it: by name, soname, debuglink or layout.
    Leads by_likeness(const Wanted& wanted) const;

    /// For a module known only from a callgrind profile: the files that have its functions in their places.
    Leads by_functions(const Wanted& wanted) const;

    /// A rejected candidate for each package that has nothing for the module.
    Leads useless_packages(const Wanted& wanted) const;

private:
    struct Entry {
        std::string path;
        const char* option = "";  ///< that names it
        std::string package;
        std::string build_id;
        std::string soname;
        std::vector<AddressRange> code;

        Lead lead() const { return {path, option}; }
    };

    void add_folder(const std::string& folder, const std::string& package, Progress& progress);

    std::vector<Entry> entries_;
};

}  // namespace mpiprof
