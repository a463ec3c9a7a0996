// Shares open ELF files between all who read them. A program may have hundreds of libraries, and mapping each
// anew for the unwinder and the symbolizer would cost more than reading a small profile.
#pragma once

#include <map>
#include <mutex>

#include "resolver/elf/elf_file.hpp"

namespace mpiprof {

class OpenedFiles {
public:
    /// As ElfFile::open, but a file that is still open and unchanged is shared. Safe from several threads.
    std::shared_ptr<const ElfFile> open(const std::string& path);

private:
    struct Version {
        std::string path;
        std::uint64_t inode;
        std::int64_t changed_ns;

        auto operator<=>(const Version&) const = default;
    };

    std::mutex mutex_;
    std::map<Version, std::weak_ptr<const ElfFile>> files_;
};

}  // namespace mpiprof
