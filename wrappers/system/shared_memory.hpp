// A block of memory that mpiprof-rank shares with the program's processes. They find it by a path under
// /proc, so they inherit no descriptor for it.
#pragma once

#include <sys/mman.h>

#include <string>

#include "wrappers/system/descriptor.hpp"

namespace mpiprof {

/// The block starts as zeros, and only the pages that are touched take room.
template <class Block>
class SharedMemory {
public:
    SharedMemory() {
        if (ftruncate(file_.get(), sizeof(Block)) == 0)
            mapped_ = mmap(nullptr, sizeof(Block), PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
        if (mapped_ != MAP_FAILED) return;
        throw Error{{.what = "cannot share memory with the program: " + system_message(errno),
                     .remedy = "check the limits on files and memory: ulimit -f -n -v"}};
    }
    SharedMemory(const SharedMemory&) = delete;
    SharedMemory& operator=(const SharedMemory&) = delete;
    ~SharedMemory() { munmap(mapped_, sizeof(Block)); }

    Block& operator*() const { return *static_cast<Block*>(mapped_); }
    Block* operator->() const { return static_cast<Block*>(mapped_); }

    /// The value for Block::variable.
    std::string path() const {
        return "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(file_.get());
    }

private:
    OwnedDescriptor file_{memfd_create(Block::variable, MFD_CLOEXEC)};
    void* mapped_ = MAP_FAILED;
};

}  // namespace mpiprof
