// Inside the program: finds a block of memory that mpiprof-rank shares. shared_memory.hpp has its side.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "wrappers/inject/runtime/freestanding/rank_call.hpp"

namespace mpiprof {

/// The descriptors of a process outside a container are closed to those inside, so these ask for theirs.
inline int open_shared_block(const char* path) {
    const char* const rank = std::getenv(rank_socket_variable);
    if (rank == nullptr || std::getenv(container_variable) == nullptr)
        return open(path, O_RDWR | O_CLOEXEC | O_NOCTTY);
    return static_cast<int>(RankCall{rank, RankRequest::open_block}.add(WordTag::path, path).finish());
}

/// Null where Block::variable names none. It stays mapped for the life of the process.
template <class Block>
Block* map_shared_block() {
    const int program_errno = errno;
    const char* const path = std::getenv(Block::variable);
    const int file = path != nullptr ? open_shared_block(path) : -1;
    void* mapped = MAP_FAILED;
    // The variable can outlive mpiprof-rank, whose pid then goes to another process.
    if (file >= 0 && lseek(file, 0, SEEK_END) == sizeof(Block))
        mapped = mmap(nullptr, sizeof(Block), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (file >= 0) close(file);
    errno = program_errno;
    return mapped != MAP_FAILED ? static_cast<Block*>(mapped) : nullptr;
}

}  // namespace mpiprof
