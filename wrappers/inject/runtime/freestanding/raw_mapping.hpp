// A whole file as read-only memory, without libc.
#pragma once

#include <sys/mman.h>

#include <string_view>

#include "wrappers/inject/runtime/freestanding/system_call.hpp"

namespace mpiprof {

/// The contents of a regular file, mapped until the process ends. Empty where it cannot be read.
inline std::string_view map_for_good(const RawFile& file) {
    const struct stat status = file.status();
    if (!S_ISREG(status.st_mode)) return {};
    const long start = system_call(SYS_mmap, 0, status.st_size, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
    if (start < 0) return {};
    return {reinterpret_cast<const char*>(start), static_cast<std::size_t>(status.st_size)};
}

class RawMapping {
public:
    /// O_NONBLOCK, because a path that the user gave may be a pipe.
    explicit RawMapping(const char* path) : bytes_{map_for_good(RawFile{path, O_RDONLY | O_NONBLOCK})} {}
    RawMapping(const RawMapping&) = delete;
    RawMapping& operator=(const RawMapping&) = delete;
    ~RawMapping() {
        if (!bytes_.empty()) system_call(SYS_munmap, bytes_.data(), bytes_.size());
    }

    std::string_view bytes() const { return bytes_; }

private:
    std::string_view bytes_;
};

}  // namespace mpiprof
