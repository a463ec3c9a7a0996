// A whole file as read-only memory. It holds no descriptor, so any number may be open.
#pragma once

#include <string>
#include <utility>

#include "resolver/bytes/cursor.hpp"

namespace mpiprof {

class MappedFile {
public:
    /// Throws an Error that names the file and the cause, also for what is not a regular file.
    explicit MappedFile(const std::string& path);
    MappedFile(MappedFile&& other) noexcept : bytes_{std::exchange(other.bytes_, {})} {}
    MappedFile& operator=(MappedFile&& other) noexcept {
        std::swap(bytes_, other.bytes_);
        return *this;
    }
    ~MappedFile();

    Bytes bytes() const { return bytes_; }

private:
    Bytes bytes_;
};

}  // namespace mpiprof
