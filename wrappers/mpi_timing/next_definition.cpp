#include "wrappers/mpi_timing/next_definition.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstdio>

namespace mpiprof {
namespace {

const link_map* object_at(const void* address) {
    Dl_info ignored{};
    void* object = nullptr;
    return dladdr1(address, &ignored, &object, RTLD_DL_LINKMAP) != 0 ? static_cast<link_map*>(object)
                                                                     : nullptr;
}

/// Searches an object and its dependencies. The handle stays open on success, so the answer stays valid.
void* definition_seen_by(const link_map& object, const char* name) {
    void* const handle = object.l_name[0] != '\0' ? dlopen(object.l_name, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    if (handle == nullptr) return nullptr;
    void* const definition = dlsym(handle, name);
    const bool is_ours = in_one_object(definition, reinterpret_cast<void*>(&next_definition));
    if (definition != nullptr && !is_ours) return definition;
    dlclose(handle);
    return nullptr;
}

/// Python and plug-in hosts load MPI with RTLD_LOCAL, where RTLD_NEXT does not look.
void* local_definition(const char* name, const void* caller) {
    if (const link_map* object = object_at(caller)) {
        if (void* definition = definition_seen_by(*object, name)) return definition;
    }
    // A tail call hides the caller.
    for (const link_map* object = _r_debug.r_map; object != nullptr; object = object->l_next) {
        if (void* definition = definition_seen_by(*object, name)) return definition;
    }
    return nullptr;
}

}  // namespace

bool in_one_object(const void* first, const void* second) {
    return object_at(first) != nullptr && object_at(first) == object_at(second);
}

void* find_definition(const char* name, const void* caller) {
    void* definition = dlsym(RTLD_NEXT, name);
    if (definition == nullptr) definition = local_definition(name, caller);
    dlerror();  // a failed look-up must not show in the program's next dlerror()
    return definition;
}

void* next_definition(const char* name, const void* caller) {
    if (void* definition = find_definition(name, caller)) return definition;
    std::fprintf(stderr,
                 "mpiprof: the program called %s, but has loaded no MPI library that defines it\n"
                 "         if it only probes for MPI, run it with --no-mpi-timing\n",
                 name);
    _exit(127);
}

}  // namespace mpiprof
