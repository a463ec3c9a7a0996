// Asks the program's own MPI library questions, in the form of handles that this library uses. All are local:
// none sends a message. A wrong handle would abort the program, so callers pass only what MPI has accepted.
#pragma once

#include <cstring>

#include "wrappers/inject/runtime/linked_object.hpp"
#include "wrappers/rundir/mpi_block.hpp"

namespace mpiprof {

/// What mpi.h would say. All 0 for an unknown kind of library.
struct MpiConstants {
    MpiAbi abi = MpiAbi::unknown;
    std::size_t handle_size = 0;
    Word comm_world = 0, comm_self = 0, comm_null = 0, info_null = 0, request_null = 0, byte = 0, no_op = 0;
    int any_source = 0, any_tag = 0, proc_null = 0, root = 0;
    int thread_multiple = 0, cartesian = 0, graph = 0;
    Word status_ignore = 0, in_place = 0;
    std::size_t status_size = 0;
    std::size_t source_offset = 0;  ///< in a status; the tag follows
};

struct ReceivedMessage {
    int source = 0;
    int tag = 0;
    std::int64_t bytes = 0;
    bool was_cancelled = false;
};

/// Room for a status of any library.
using StatusSpace = std::array<Word, 4>;

class RunningMpi {
public:
    /// Nothing where the code at `address` is only a binding or a tool in front of the library.
    static std::optional<RunningMpi> containing(Word address);

    const LinkedObject& object() const { return object_; }
    const MpiConstants& constants() const { return constants_; }
    bool knows_handles() const { return constants_.handle_size != 0; }

    /// An argument that is a handle.
    Word handle(Word word) const { return word & handle_mask_; }

    /// An element of the program's array of handles.
    Word handle_at(Word array, std::size_t index = 0) const {
        if (constants_.handle_size == sizeof(Word)) return reinterpret_cast<const Word*>(array)[index];
        return reinterpret_cast<const std::uint32_t*>(array)[index];
    }

    /// Whether several threads may be in MPI at once. Only after MPI_Init.
    bool allows_threads() const;

    int rank_in(Word communicator) const;
    int size_of(Word communicator) const;

    /// The number of processes on the other side of an intercommunicator; 0 for any other communicator.
    int remote_size(Word communicator) const;

    enum class Group { local, remote, of_window };

    /// Replaces ranks of the group by those of `world_group`, or by negative numbers where they are not in
    /// it.
    void translate(Word owner, Group group, Word world_group, std::span<int> ranks) const;
    static constexpr std::size_t most_translated = 64;

    // The caller frees these groups.
    Word group_of(Word communicator) const;
    Word world_group_of(Word session) const;
    void free_group(Word group) const;
    int rank_in_group(Word group) const;

    struct Neighbors {
        int sources = 0;
        int destinations = 0;
        std::uint64_t missing = 0;  ///< a bit for each one beyond the edge of a Cartesian grid
    };
    Neighbors neighbors_in(Word communicator) const;

    /// The type is not looked at where the count is 0.
    std::int64_t bytes_of(std::int64_t count, Word type) const {
        std::int64_t size = 0;
        if (count > 0 && type_size_ != nullptr) type_size_(handle(type), &size);
        return count * std::max<std::int64_t>(size, 0);
    }

    ReceivedMessage read_status(Word status) const;

    /// Empty where the key is not set.
    PathText info_value(Word info, const char* key) const;

private:
    explicit RunningMpi(const LinkedObject& object);

    enum class Question : std::size_t;
    static constexpr std::size_t questions = 20;

    template <class... Arguments>
    bool ask(Question question, Arguments... arguments) const;
    template <class Answer, class... Arguments>
    Answer answer(Question question, Arguments... arguments) const;

    MpiConstants constants_;
    Word handle_mask_;
    int (*type_size_)(Word, std::int64_t*);
    LinkedObject object_;
    std::array<Word, questions> functions_{};
};

}  // namespace mpiprof
