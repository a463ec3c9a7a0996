#include "wrappers/mpi_timing/mpi_library.hpp"

namespace mpiprof {

MpiLibrary::MpiLibrary(const LoadedObject& object) : object_{object} {
    if (object.elf().soname().starts_with("libmpi_abi.so")) {
        handles_ = {.comm_world = 0x101};
    } else if (object.definition("MPIR_Dup_fn") != 0) {  // MPICH, Intel MPI, MVAPICH and Cray's
        handles_ = {.comm_world = 0x44000000};
    } else if (object.definition("ompi_mpi_comm_world") != 0) {
        handles_ = {.comm_world = object.variable("ompi_mpi_comm_world")};
    }
}

std::optional<MpiLibrary> MpiLibrary::containing(Word address) {
    const std::optional<LoadedObject> object = LoadedObject::containing(address);
    if (!object || object->definition("PMPI_Comm_size") == 0) return std::nullopt;
    return MpiLibrary{*object};
}

template <class... Arguments>
bool MpiLibrary::ask(std::string_view function, Arguments... arguments) const {
    const Word address = object_.definition(function);
    return address != 0 && reinterpret_cast<int (*)(Arguments...)>(address)(arguments...) == 0;
}

int MpiLibrary::world_size() const {
    int running = 0;
    int size = 0;
    if (handles_.comm_world != 0 && ask("PMPI_Initialized", &running) && running != 0)
        ask("PMPI_Comm_size", handles_.comm_world, &size);
    return size;
}

}  // namespace mpiprof
