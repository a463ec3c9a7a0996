// Standing in for functions of libc. A call goes on to the next definition of its own name, with the
// program's errno, and a function that the process would not have had stays absent.
#pragma once

#include <dlfcn.h>

#include <atomic>
#include <cerrno>

#define MPIPROF_INTERPOSER extern "C" [[gnu::visibility("default")]]

namespace mpiprof {

/// Makes it as if the library that holds the address `inside` did not define `name`: for the loader, for
/// dlsym, and for the weak references that are bound already.
void withdraw_interposer(const char* name, const void* inside);

/// Makes the C library's own definition of `name` lead to `replacement`, for all who look it up from now on
/// past the interposers: with dlsym, or from a library that is loaded with RTLD_DEEPBIND. Returns where it
/// led, or null.
void* redirect_in_libc(const char* name, void* replacement);

template <class Function>
Function* redirect_in_libc(const char* name, Function* replacement) {
    return reinterpret_cast<Function*>(redirect_in_libc(name, reinterpret_cast<void*>(replacement)));
}

/// The definition that ours hides. Another library's constructor may call it before ours has run.
template <class Signature>
class Interposed {
public:
    explicit constexpr Interposed(const char* name) : name_{name} {}

    /// Null where there is none. The first call enters the loader, which no signal handler may do, and
    /// which forgets the message that dlerror() holds for the program. So make it at the start.
    Signature* find() {
        if (function_ == nullptr) function_ = reinterpret_cast<Signature*>(dlsym(RTLD_NEXT, name_));
        if (function_ == nullptr) dlerror();
        return function_;
    }

    /// For a function that not every process has: an old glibc lacks some, and keeps others in libpthread.
    void find_or_withdraw() {
        if (find() == nullptr) withdraw_interposer(name_, this);
    }

    template <class... Arguments>
    auto operator()(Arguments... arguments) {
        return find()(arguments...);
    }

private:
    const char* name_;
    std::atomic<Signature*> function_{};
};

template <class... Functions>
void find_all(Functions&... functions) {
    (functions.find(), ...);
}

/// Hides from the program what our own calls do to errno.
class KeptErrno {
public:
    KeptErrno() = default;
    KeptErrno(const KeptErrno&) = delete;
    KeptErrno& operator=(const KeptErrno&) = delete;
    ~KeptErrno() { errno = value_; }

private:
    int value_ = errno;
};

}  // namespace mpiprof
