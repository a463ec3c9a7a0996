// Asks the program's own MPI library questions, in the form of handles that this library uses.
#pragma once

#include "wrappers/inject/runtime/linked_object.hpp"

namespace mpiprof {

class RunningMpi {
public:
    /// Nothing where the code at `address` is only a binding or a tool in front of the library.
    static std::optional<RunningMpi> containing(Word address);

    /// The size of MPI_COMM_WORLD: under the wrong launcher it is 1, in each of N processes.
    /// 0 where MPI is not running, or its handles are of an unknown kind.
    int world_size() const;

    int rank_in(Word communicator) const;

    /// The number of processes on the other side of an intercommunicator.
    int remote_size(Word communicator) const;

    /// Empty where the key is not set.
    PathText info_value(Word info, const char* key) const;

    /// An element of the program's array of handles.
    Word handle_at(Word array, std::size_t index) const;

    bool knows_handles() const { return handles_.size != 0; }

private:
    /// All 0 for an unknown kind: a wrong handle would abort the program.
    struct Handles {
        std::size_t size = 0;
        Word comm_world = 0;
        Word info_null = 0;
    };

    explicit RunningMpi(const LinkedObject& object);

    template <class... Arguments>
    bool ask(std::string_view function, Arguments... arguments) const;

    LinkedObject object_;
    Handles handles_;
};

}  // namespace mpiprof
