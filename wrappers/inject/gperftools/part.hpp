// The samples of a stretch of time, and their file cpu.prof.<pid>.<part> in gperftools' format.
//
// gperftools' own collector does not serve: it takes 10 MiB, which no program that locks its memory can
// spare, keeps 253 frames, and needs malloc and its locks to write. All of this works in a signal handler.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace mpiprof {

/// For one thread at a time.
class Part {
public:
    struct Destination {
        std::string_view folder;
        std::uint64_t largest_file;  ///< passing ulimit -f would raise SIGXFSZ in the program
    };

    /// False where it is full.
    bool add(std::span<const std::uintptr_t> stack);

    bool empty() const { return size_ == 0; }
    void clear();

    /// Returns an errno value, or 0. `had_unloads` is whether a library may have gone since the first sample.
    int save(const Destination& destination, std::int64_t period_ns, bool had_unloads) const;

private:
    bool make_room(std::size_t words);

    std::uintptr_t* words_ = nullptr;  ///< records as in the file: count, depth, addresses
    std::size_t size_ = 0;
    std::size_t capacity_ = 0;

    /// By a stack's hash, where the addresses of the last such record begin. A stack may have many records.
    std::array<std::uint32_t, 4096> recent_{};
};

}  // namespace mpiprof
