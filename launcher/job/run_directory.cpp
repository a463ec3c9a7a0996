#include "launcher/job/run_directory.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <ctime>

#include "wrappers/message/problem.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/run_record.hpp"

namespace mpiprof {
namespace {

namespace fs = std::filesystem;

/// Making this folder is the step that only one of two jobs can win.
fs::path ranks_root(const fs::path& run) {
    return rank_folder(run, 0).parent_path().parent_path();
}

Error unwritable_folder(const fs::path& run, int error) {
    return Error{{.what = "cannot make the run directory " + run.string() + ": " + system_message(error),
                  .remedy = "choose a place that you can write to, with -o DIR"}};
}

Error used_folder(const fs::path& run) {
    const std::string name = shell_quote(run.string());
    if (is_run_directory(run)) {
        return Error{{.what = name + " already contains a run, and mpiprof never overwrites one",
                      .remedy = "choose another folder with -o DIR, or remove it: rm -r " + name}};
    }
    return Error{{.what = name + " exists, and is not an empty folder",
                  .remedy = "name a new or empty folder with -o DIR"}};
}

bool is_used(const fs::path& run) {
    std::error_code ignored;
    return fs::exists(run, ignored) && (!fs::is_directory(run, ignored) || !fs::is_empty(run, ignored));
}

/// False where another process was first.
bool make_run_folders(const fs::path& run) {
    std::error_code reported_by_mkdir;
    fs::create_directories((run / "").parent_path().parent_path(), reported_by_mkdir);
    if (mkdir(run.c_str(), S_IRWXU) != 0 && errno != EEXIST) throw unwritable_folder(run, errno);
    if (mkdir(ranks_root(run).c_str(), S_IRWXU) != 0) {
        if (errno == EEXIST) return false;
        throw unwritable_folder(run, errno);
    }
    // Some file systems have no modes. The measurements then still lie in a folder made private.
    chmod(run.c_str(), S_IRWXU);
    return true;
}

}  // namespace

fs::path default_run_name(std::string_view program) {
    const std::time_t now = std::time(nullptr);
    std::tm local{};
    std::array<char, 32> stamp{};
    std::strftime(stamp.data(), stamp.size(), "%Y%m%d-%H%M%S", localtime_r(&now, &local));
    return "mpiprof." + std::string{base_name(program).substr(0, 100)} + '.' + stamp.data();
}

void refuse_used_folder(const fs::path& run) {
    if (is_used(run)) throw used_folder(run);
}

fs::path claim_run_directory(const fs::path& run, bool may_rename) {
    fs::path candidate = run;
    for (int number = 2; is_used(candidate) || !make_run_folders(candidate); ++number) {
        if (!may_rename) throw used_folder(run);
        candidate = run.string() + '.' + std::to_string(number);
    }
    return candidate;
}

void join_run_directory(const fs::path& run) {
    std::error_code ignored;
    if (is_used(run) && !fs::exists(ranks_root(run), ignored)) throw used_folder(run);
    // Only a job that mpiprof launched has an id, and all its ranks are its own.
    if (is_run_directory(run) && !read_run_record(run).id.empty()) throw used_folder(run);
    make_run_folders(run);
}

void release_run_directory(const fs::path& run, bool keep_folder) {
    if (rmdir(ranks_root(run).c_str()) != 0) return;
    std::error_code ignored;
    for (const fs::path& file : fs::directory_iterator{run, ignored}) {
        if (file.extension() == ".txt") fs::remove(file, ignored);
    }
    if (!keep_folder) fs::remove(run, ignored);
}

}  // namespace mpiprof
