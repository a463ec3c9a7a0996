#include "wrappers/agent/spool.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <vector>

#include "wrappers/agent/rank_ends.hpp"
#include "wrappers/rundir/run_record.hpp"

namespace mpiprof {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> spool_candidates(std::string_view run_id) {
    const std::string name = spool_name(run_id);
    std::vector<fs::path> candidates;
    for (const char* folder : std::initializer_list<const char*>{std::getenv("TMPDIR"), "/tmp", "/var/tmp"}) {
        if (folder != nullptr && folder[0] == '/') candidates.push_back(fs::path{folder} / name);
    }
    return candidates;
}

/// The run's id shows in `ps`, so another user could have put something at the spool's path first.
bool is_own_folder(const fs::path& folder) {
    struct stat status {};
    return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

/// A rank never closes it, so the spool is locked for as long as any rank lives.
int open_lock(const fs::path& spool) {
    return open(spool.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

}  // namespace

std::string spool_name(std::string_view run_id) {
    return "mpiprof-" + std::string{run_id};
}

bool shares_run_directory(const fs::path& run, std::string_view run_id) {
    try {
        return read_run_record(run).id == run_id && access(run.c_str(), W_OK) == 0;
    } catch (const Error&) {
        return false;
    }
}

fs::path writable_run_directory(const fs::path& run, std::string_view run_id) {
    if (run_id.empty() || shares_run_directory(run, run_id)) return run;
    for (const fs::path& spool : spool_candidates(run_id)) {
        mkdir(spool.c_str(), 0700);
        if (!is_own_folder(spool)) continue;
        flock(open_lock(spool), LOCK_SH);
        return spool;
    }
    throw Error{{.what = "this host does not see " + run.string() + ", and has no writable temporary folder",
                 .remedy = "choose a shared folder with -o DIR, or set TMPDIR in the host's shell profile"}};
}

std::optional<fs::path> find_spool(std::string_view run_id) {
    for (const fs::path& spool : spool_candidates(run_id)) {
        if (is_own_folder(spool)) return spool;
    }
    return std::nullopt;
}

bool await_idle_spool(const fs::path& spool) {
    const int lock = open_lock(spool);
    const bool idle =
        await_within_grace([lock] { return flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; });
    close(lock);
    return idle;
}

}  // namespace mpiprof
