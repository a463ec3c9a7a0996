#include "resolver/elf/opened_files.hpp"

#include <sys/stat.h>

namespace mpiprof {

std::shared_ptr<const ElfFile> OpenedFiles::open(const std::string& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) return ElfFile::open(path);  // which says why it cannot
    const Version version{path, status.st_ino,
                          status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec};
    {
        const std::lock_guard lock{mutex_};
        if (std::shared_ptr<const ElfFile> known = files_[version].lock()) return known;
    }
    std::shared_ptr<const ElfFile> file = ElfFile::open(path);  // unlocked: a file server may be slow
    const std::lock_guard lock{mutex_};
    files_[version] = file;
    return file;
}

}  // namespace mpiprof
