// Inside the program: finds a block of memory that mpiprof-rank shares. shared_memory.hpp has its side.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace mpiprof {

/// Null where Block::variable names none. It stays mapped for the life of the process.
template <class Block>
Block* map_shared_block() {
    const int program_errno = errno;
    const char* const path = std::getenv(Block::variable);
    const int file = path != nullptr ? open(path, O_RDWR | O_CLOEXEC | O_NOCTTY) : -1;
    void* mapped = MAP_FAILED;
    // The variable can outlive mpiprof-rank, whose pid then goes to another process.
    if (file >= 0 && lseek(file, 0, SEEK_END) == sizeof(Block))
        mapped = mmap(nullptr, sizeof(Block), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (file >= 0) close(file);
    errno = program_errno;
    return mapped != MAP_FAILED ? static_cast<Block*>(mapped) : nullptr;
}

}  // namespace mpiprof
