// mpiprof-rank's side of a block of wrappers/rundir/shared_blocks.hpp. A process asks for the block, maps it
// and closes the descriptor again, so the program inherits none.
#pragma once

#include <sys/file.h>
#include <sys/mman.h>

#include <string>

#include "wrappers/collector/collector.hpp"

namespace mpiprof {

/// Only the pages that are touched take room.
template <class Block>
class SharedMemory {
public:
    SharedMemory() {
        if (file_.get() >= 0 && ftruncate(file_.get(), sizeof(Block)) == 0)
            mapped_ = mmap(nullptr, sizeof(Block), PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
        if (mapped_ == MAP_FAILED) throw failure();
    }
    SharedMemory(const SharedMemory&) = delete;
    SharedMemory& operator=(const SharedMemory&) = delete;
    ~SharedMemory() { munmap(mapped_, sizeof(Block)); }

    Block& operator*() const { return *static_cast<Block*>(mapped_); }
    Block* operator->() const { return static_cast<Block*>(mapped_); }

    int descriptor() const { return file_.get(); }

    static bool is_asked_for(const Request& request) {
        return request.kind == RankRequest::share_block && request.word(WordTag::block) == Block::variable;
    }

    /// The answer to such a request. The file is opened anew and locked. A mapping keeps it open, so the
    /// lock lasts until the process ends or execs, whatever its pid namespace and whoever its parent is.
    OwnedDescriptor lend() const {
        OwnedDescriptor lent{
            open(("/proc/self/fd/" + std::to_string(file_.get())).c_str(), O_RDWR | O_CLOEXEC)};
        if (lent.get() < 0 || flock(lent.get(), LOCK_SH) != 0) throw failure();
        return lent;
    }

    bool is_in_use() const {
        return flock(file_.get(), LOCK_EX | LOCK_NB) != 0 || flock(file_.get(), LOCK_UN) != 0;
    }

private:
    static Error failure() {
        return Error{{.what = "cannot share memory with the program: " + system_message(errno),
                      .remedy = "check the limits on files and memory: ulimit -f -n -v"}};
    }

    OwnedDescriptor file_{memfd_create(Block::variable, MFD_CLOEXEC)};
    void* mapped_ = MAP_FAILED;
};

}  // namespace mpiprof
