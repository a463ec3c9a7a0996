// A private folder that is removed again, with all that it holds.
#pragma once

#include <filesystem>

namespace mpiprof {

/// TMPDIR where that is a folder, else /tmp.
std::filesystem::path temporary_folder();

class ScratchDirectory {
public:
    /// Throws an Error where nothing can be made in `parent`.
    explicit ScratchDirectory(const std::filesystem::path& parent);
    ScratchDirectory(const ScratchDirectory&) = delete;
    ScratchDirectory& operator=(const ScratchDirectory&) = delete;
    ~ScratchDirectory();

    /// Absolute.
    const std::filesystem::path& path() const { return path_; }

private:
    std::filesystem::path path_;
};

}  // namespace mpiprof
