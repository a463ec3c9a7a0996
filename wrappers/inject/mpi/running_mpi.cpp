#include "wrappers/inject/mpi/running_mpi.hpp"

#include <cstring>

namespace mpiprof {

RunningMpi::RunningMpi(const LinkedObject& object) : object_{object} {
    if (object.elf().soname().starts_with("libmpi_abi.so")) {
        handles_ = {.size = sizeof(Word), .comm_world = 0x101, .info_null = 0x130};
    } else if (object.definition("MPIR_Dup_fn") != 0) {  // MPICH, Intel MPI, MVAPICH and Cray's
        handles_ = {.size = sizeof(int), .comm_world = 0x44000000, .info_null = 0x1c000000};
    } else if (object.definition("ompi_mpi_comm_world") != 0) {
        handles_ = {.size = sizeof(Word),
                    .comm_world = object.variable("ompi_mpi_comm_world"),
                    .info_null = object.variable("ompi_mpi_info_null")};
    }
}

std::optional<RunningMpi> RunningMpi::containing(Word address) {
    const std::optional<LinkedObject> object = LinkedObject::containing(address);
    if (!object || object->definition("PMPI_Comm_size") == 0) return std::nullopt;
    return RunningMpi{*object};
}

template <class... Arguments>
bool RunningMpi::ask(std::string_view function, Arguments... arguments) const {
    const Word address = object_.definition(function);
    return address != 0 && reinterpret_cast<int (*)(Arguments...)>(address)(arguments...) == 0;
}

int RunningMpi::world_size() const {
    int running = 0;
    int size = 0;
    if (knows_handles() && ask("PMPI_Initialized", &running) && running != 0)
        ask("PMPI_Comm_size", handles_.comm_world, &size);
    return size;
}

int RunningMpi::rank_in(Word communicator) const {
    int rank = -1;
    ask("PMPI_Comm_rank", communicator, &rank);
    return rank;
}

int RunningMpi::remote_size(Word communicator) const {
    int size = 0;
    ask("PMPI_Comm_remote_size", communicator, &size);
    return size;
}

PathText RunningMpi::info_value(Word info, const char* key) const {
    constexpr int longest = 255;  // every MPI accepts this much
    std::array<char, longest + 1> value{};
    int is_set = 0;
    if (info != handles_.info_null) ask("PMPI_Info_get", info, key, longest, value.data(), &is_set);
    return PathText{}.add(is_set != 0 ? value.data() : "");
}

Word RunningMpi::handle_at(Word array, std::size_t index) const {
    Word handle = 0;
    std::memcpy(&handle, reinterpret_cast<const void*>(array + index * handles_.size), handles_.size);
    return handle;
}

}  // namespace mpiprof
