// What mpiprof keeps in a host's temporary folder, and when it is complete.
//
// A rank whose host does not see the run directory writes to a node-local directory of the same layout, which
// mpiprof-agent sends to the launching host after the job. A rank that its launcher has killed still finishes
// its profile, so its files are complete a little later than the job.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace mpiprof {

/// Whether this host can write to that very run directory, rather than to another at the same path.
bool shares_run_directory(const std::filesystem::path& run, std::string_view run_id);

/// `run` where this host shares it, or where `run_id` is empty; else the node-local directory, which is made
/// on demand. Throws an Error where there is no place to write.
std::filesystem::path writable_run_directory(const std::filesystem::path& run, std::string_view run_id);

/// This host's node-local directory of that run, if it has one.
std::optional<std::filesystem::path> find_local_run(std::string_view run_id);

/// Whether the ranks that write to this directory have ended, or end within the grace period.
bool await_idle_local_run(const std::filesystem::path& local_run);

/// The name of the node-local directory, inside a host's temporary folder.
std::string local_run_name(std::string_view run_id);

/// Returns when every rank in `run` has recorded its end, or when the grace period is over.
void await_rank_ends(const std::filesystem::path& run);

/// A private folder that is removed again, with all that it holds.
class ScratchDirectory {
public:
    /// In TMPDIR where that is a folder, else in /tmp. Both throw an Error where nothing can be made.
    ScratchDirectory();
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
