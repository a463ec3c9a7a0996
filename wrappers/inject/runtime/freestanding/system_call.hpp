// The kernel, reached without libc. These leave errno alone, and no library can interpose them.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <string_view>
#include <type_traits>

namespace mpiprof {

inline long raw_system_call(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0,
                            long f = 0) {
#if defined(__x86_64__)
    register long r10 asm("r10") = d;
    register long r8 asm("r8") = e;
    register long r9 asm("r9") = f;
    asm volatile("syscall"
                 : "+a"(number)
                 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                 : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x8 asm("x8") = number;
    register long x0 asm("x0") = a;
    register long x1 asm("x1") = b;
    register long x2 asm("x2") = c;
    register long x3 asm("x3") = d;
    register long x4 asm("x4") = e;
    register long x5 asm("x5") = f;
    asm volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
#else
#error "mpiprof runs on x86-64 and AArch64"
#endif
}

template <class Argument>
long as_register(Argument argument) {
    if constexpr (std::is_pointer_v<Argument>) {
        return reinterpret_cast<long>(argument);
    } else {
        return static_cast<long>(argument);
    }
}

/// The result, or minus the error number.
template <class... Arguments>
long system_call(long number, Arguments... arguments) {
    return raw_system_call(number, as_register(arguments)...);
}

template <class... Arguments>
long uninterrupted_call(long number, Arguments... arguments) {
    long result = -EINTR;
    while (result == -EINTR) result = system_call(number, arguments...);
    return result;
}

/// Zeroed pages for an Item, off the heap. Null without memory.
template <class Item>
Item* map_pages(std::size_t size = sizeof(Item)) {
    const long memory =
        system_call(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory < 0 ? nullptr : reinterpret_cast<Item*>(memory);
}

/// Returns 0, or the error number.
inline int write_all(long descriptor, std::string_view bytes) {
    while (!bytes.empty()) {
        const long written = uninterrupted_call(SYS_write, descriptor, bytes.data(), bytes.size());
        if (written <= 0) return written < 0 ? static_cast<int>(-written) : EIO;
        bytes.remove_prefix(static_cast<std::size_t>(written));
    }
    return 0;
}

[[noreturn]] inline void exit_process(int status) {
    system_call(SYS_exit_group, status);
    __builtin_unreachable();
}

inline bool is_same_file(const char* one, const char* other) {
    struct stat first {};
    struct stat second {};
    return system_call(SYS_newfstatat, AT_FDCWD, one, &first, 0) == 0 &&
           system_call(SYS_newfstatat, AT_FDCWD, other, &second, 0) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/// An open file. Where it could not be opened, every call on it fails harmlessly.
class RawFile {
public:
    RawFile(const char* path, int flags)
        : descriptor_{system_call(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, S_IRUSR | S_IWUSR)} {}
    RawFile(const RawFile&) = delete;
    RawFile& operator=(const RawFile&) = delete;
    ~RawFile() {
        if (is_open()) system_call(SYS_close, descriptor_);
    }

    bool is_open() const { return descriptor_ >= 0; }

    /// Minus the error number where the file is not open.
    long descriptor() const { return descriptor_; }

    /// Calls `take` with each piece of the file's contents.
    template <class Take>
    void read_pieces(Take take) const {
        std::array<char, 1024> piece{};
        for (long size = 0; (size = system_call(SYS_read, descriptor_, piece.data(), piece.size())) > 0;)
            take(std::string_view{piece.data(), static_cast<std::size_t>(size)});
    }

    /// All zero where the file is not open.
    struct stat status() const {
        struct stat result {};
        if (is_open()) system_call(SYS_fstat, descriptor_, &result);
        return result;
    }

private:
    long descriptor_;
};

/// The contents of a regular file, mapped until the process ends. Empty where it cannot be read.
inline std::string_view map_for_good(const RawFile& file) {
    const struct stat status = file.status();
    if (!S_ISREG(status.st_mode)) return {};
    const long start = system_call(SYS_mmap, 0, status.st_size, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
    if (start < 0) return {};
    return {reinterpret_cast<const char*>(start), static_cast<std::size_t>(status.st_size)};
}

/// A whole file as read-only memory.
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
