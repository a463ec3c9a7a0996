// Unpacks the ELF files of a .deb, .ddeb, .rpm or tar into the user's cache, once.
//
// Files are found by their content, so nothing of a member's place is kept: each lies in a numbered folder
// under its last name, and no link is ever made. No member can therefore lead out of the cache.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "wrappers/message/progress.hpp"

namespace mpiprof {

/// The largest real debug packages, those of kernels, unpack to about 7 GiB in 30,000 members.
inline constexpr std::uint64_t max_package_size = std::uint64_t{32} << 30;
inline constexpr std::uint64_t max_package_members = 1'000'000;

/// Returns the folder that holds the files. Several processes may ask at once. Throws an Error.
std::filesystem::path unpack_package(const std::string& package, Progress& progress);

}  // namespace mpiprof
