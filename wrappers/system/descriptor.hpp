// Owns a file descriptor, and makes pipes of them.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <utility>

#include "wrappers/message/problem.hpp"

namespace mpiprof {

class OwnedDescriptor {
public:
    OwnedDescriptor() = default;
    explicit OwnedDescriptor(int number) : number_{number} {}
    OwnedDescriptor(OwnedDescriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
    OwnedDescriptor& operator=(OwnedDescriptor other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    ~OwnedDescriptor() {
        if (number_ >= 0) close(number_);
    }

    int get() const { return number_; }

private:
    int number_ = -1;
};

struct PipeEnds {
    OwnedDescriptor reading;
    OwnedDescriptor writing;
};

/// Both ends close on exec.
inline PipeEnds open_pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0)
        throw Error{{.what = "cannot make a pipe: " + system_message(errno)}};
    return {OwnedDescriptor{ends[0]}, OwnedDescriptor{ends[1]}};
}

}  // namespace mpiprof
