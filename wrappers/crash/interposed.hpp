// Standing in for functions of libc.
#pragma once

#include <dlfcn.h>

#include <atomic>

#define MPIPROF_INTERPOSER extern "C" [[gnu::visibility("default")]]

namespace mpiprof {

/// The definition that ours hides. Another library's constructor may call it before ours has run.
template <class Signature>
class Interposed {
public:
    explicit constexpr Interposed(const char* name) : name_{name} {}

    /// The first call enters the loader. Make it early for what a signal handler may call.
    Signature* find() {
        if (function_ == nullptr) function_ = reinterpret_cast<Signature*>(dlsym(RTLD_NEXT, name_));
        return function_;
    }

    template <class... Arguments>
    auto operator()(Arguments... arguments) {
        return find()(arguments...);
    }

private:
    const char* name_;
    std::atomic<Signature*> function_{};
};

}  // namespace mpiprof
