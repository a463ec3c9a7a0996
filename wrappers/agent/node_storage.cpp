#include "wrappers/agent/node_storage.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <vector>

#include "wrappers/message/problem.hpp"
#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/rank_record.hpp"
#include "wrappers/rundir/run_record.hpp"
#include "wrappers/system/processes.hpp"
#include "wrappers/tools/tool.hpp"

namespace mpiprof {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> local_run_candidates(std::string_view run_id) {
    const std::string name = local_run_name(run_id);
    std::vector<fs::path> candidates;
    for (const char* folder : std::initializer_list<const char*>{std::getenv("TMPDIR"), "/tmp", "/var/tmp"}) {
        if (folder != nullptr && folder[0] == '/') candidates.push_back(fs::path{folder} / name);
    }
    return candidates;
}

/// The run's id shows in `ps`, so another user could have put something at this path first.
bool is_own_folder(const fs::path& folder) {
    struct stat status {};
    return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

/// A rank never closes it, so the directory is locked for as long as any rank lives.
int open_lock(const fs::path& local_run) {
    return open(local_run.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/// Asks `done` until it holds, for as long as a killed rank may take. Returns its last answer.
bool await_within_grace(const std::function<bool()>& done) {
    return wait_until(std::chrono::steady_clock::now() + std::chrono::seconds{grace_seconds + 2}, done);
}

fs::path temporary_folder() {
    std::error_code error;
    const fs::path folder = fs::temp_directory_path(error);
    return error ? "/tmp" : folder;
}

}  // namespace

void await_rank_ends(const fs::path& run) {
    std::vector<RankNumber> running = list_ranks(run);
    await_within_grace([&] {
        while (!running.empty() && read_rank_end(rank_folder(run, running.back()))) running.pop_back();
        return running.empty();
    });
}

std::string local_run_name(std::string_view run_id) {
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
    for (const fs::path& local_run : local_run_candidates(run_id)) {
        mkdir(local_run.c_str(), 0700);
        if (!is_own_folder(local_run)) continue;
        flock(open_lock(local_run), LOCK_SH);
        return local_run;
    }
    throw Error{{.what = "this host cannot write to " + run.string() + ", or to any temporary folder",
                 .remedy = "choose a shared folder with -o DIR, or set TMPDIR in the host's shell profile"}};
}

std::optional<fs::path> find_local_run(std::string_view run_id) {
    for (const fs::path& local_run : local_run_candidates(run_id)) {
        if (is_own_folder(local_run)) return local_run;
    }
    return std::nullopt;
}

bool await_idle_local_run(const fs::path& local_run) {
    const int lock = open_lock(local_run);
    const bool idle =
        await_within_grace([lock] { return flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; });
    close(lock);
    return idle;
}

ScratchDirectory::ScratchDirectory() : ScratchDirectory{temporary_folder()} {}

ScratchDirectory::ScratchDirectory(const fs::path& parent) {
    std::string name = fs::absolute(parent) / "mpiprof-scratch.XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
        throw Error{{.what = "cannot write to " + parent.string() + ": " + system_message(errno)}};
    }
    path_ = name;
}

ScratchDirectory::~ScratchDirectory() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
}

}  // namespace mpiprof
