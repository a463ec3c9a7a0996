// The files of a container's image: which glibc it has, and copies of the code that the host lacks.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

#include "wrappers/collector/collector.hpp"

namespace mpiprof {

/// Such as "2.31"; empty where the open file is not glibc's C library.
std::string glibc_version_of(int libc);

/// The oldest glibc that has all the symbol versions that a library asks for.
std::string glibc_needed_by(const std::filesystem::path& library);

/// Whether the sender of an `enter` request is seen to have no such file beside its C library.
bool lacks_beside_libc(const Request& request, std::string_view name);

class ImageCopies {
public:
    /// The ranks that share `run` make each copy once. Where that is node-local, only the ranks' folders
    /// are copied from there, so the copy also gets a link in `collected_folder`.
    ImageCopies(std::filesystem::path run, std::optional<std::filesystem::path> collected_folder)
        : run_{std::move(run)}, collected_folder_{std::move(collected_folder)} {}

    /// Copies the file of a `save_object` request, unless the host has the same one at the same path.
    void save(const Request& request);

    /// The first copy that failed.
    const std::optional<Problem>& failure() const { return failure_; }

private:
    int copy_once(int file, off_t size, const std::string& name) const;

    std::filesystem::path run_;
    std::optional<std::filesystem::path> collected_folder_;
    std::set<std::string> seen_;
    std::optional<Problem> failure_;
};

}  // namespace mpiprof
