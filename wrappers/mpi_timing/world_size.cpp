#include "wrappers/mpi_timing/world_size.hpp"

#include <dlfcn.h>

#include <cstdint>

#include "wrappers/mpi_timing/next_definition.hpp"

namespace mpiprof {
namespace {

constexpr std::uintptr_t mpich_comm_world = 0x44000000;

/// A wrong handle would abort the program, so a symbol of the same library must prove each family.
std::uintptr_t comm_world_handle(const void* comm_size, const void* caller) {
    if (in_one_object(comm_size, find_definition("MPIR_Dup_fn", caller))) return mpich_comm_world;
    const void* const in_library = find_definition("ompi_mpi_comm_world", caller);
    if (!in_one_object(comm_size, in_library)) return 0;
    // A program that names the object holds the copy that counts.
    const void* const in_program = dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world");
    dlerror();
    return reinterpret_cast<std::uintptr_t>(in_program != nullptr ? in_program : in_library);
}

}  // namespace

int world_size(const void* caller) {
    void* const initialized = find_definition("PMPI_Initialized", caller);
    void* const comm_size = find_definition("PMPI_Comm_size", caller);
    if (initialized == nullptr || comm_size == nullptr) return 0;
    int running = 0;
    reinterpret_cast<int (*)(int*)>(initialized)(&running);
    const std::uintptr_t world = running != 0 ? comm_world_handle(comm_size, caller) : 0;
    int size = 0;
    if (world != 0) reinterpret_cast<int (*)(std::uintptr_t, int*)>(comm_size)(world, &size);
    return size;
}

}  // namespace mpiprof
