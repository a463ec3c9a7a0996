#include "resolver/bytes/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "wrappers/message/out_of_memory.hpp"

namespace mpiprof {

MappedFile::MappedFile(const std::string& path) {
    const auto failure = [&](const std::string& cause) {
        return Error{{.what = "cannot read " + path + ": " + cause,
                      .remedy = "check the path, and that you may read the file"}};
    };
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) throw failure(system_message(errno));
    if (!S_ISREG(status.st_mode)) throw failure("it is not a regular file");
    if (status.st_size == 0) return;

    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) throw failure(system_message(errno));
    const auto size = static_cast<std::size_t>(status.st_size);
    const void* const memory = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    const int error = errno;
    close(descriptor);
    if (memory == MAP_FAILED && error == ENOMEM) throw Error{out_of_memory(path)};
    if (memory == MAP_FAILED) throw failure(system_message(error));
    bytes_ = {static_cast<const std::byte*>(memory), size};
}

MappedFile::~MappedFile() {
    if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

}  // namespace mpiprof
