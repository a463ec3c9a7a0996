// The kernel, reached without libc. These leave errno alone, and no library can interpose them.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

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

    /// All zero where the file is not open.
    struct stat status() const {
        struct stat result {};
        if (is_open()) system_call(SYS_fstat, descriptor_, &result);
        return result;
    }

private:
    long descriptor_;
};

}  // namespace mpiprof
