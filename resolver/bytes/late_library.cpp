#include "resolver/bytes/late_library.hpp"

#include <dlfcn.h>

#include "wrappers/message/problem.hpp"

namespace mpiprof {

LateLibrary::LateLibrary(std::initializer_list<const char*> names) : name_{*names.begin()} {
    for (const char* const name : names) {
        if (handle_ == nullptr) handle_ = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    }
}

void* LateLibrary::find(const char* function) const {
    return handle_ != nullptr ? dlsym(handle_, function) : nullptr;
}

void* LateLibrary::require(const char* function) const {
    if (void* const address = find(function)) return address;
    throw Error{{.what = std::string{"cannot load "} + function + " from " + name_,
                 .remedy = "install that library, or use the mpiprof of the tarball, which carries it"}};
}

}  // namespace mpiprof
