#include "wrappers/inject/mpi/running_mpi.hpp"

namespace mpiprof {

// clang-format off
#define MPIPROF_FOR_EACH_QUESTION(X) \
    X(Cart_shift) X(Cartdim_get) X(Comm_group) X(Comm_rank) X(Comm_remote_group) X(Comm_remote_size) \
    X(Comm_size) X(Comm_test_inter) X(Dist_graph_neighbors_count) X(Get_elements_x) \
    X(Graph_neighbors_count) X(Group_free) X(Group_from_session_pset) X(Group_rank) \
    X(Group_translate_ranks) X(Info_get) X(Query_thread) X(Test_cancelled) X(Topo_test) X(Win_get_group)
// clang-format on

#define MPIPROF_ENUMERATOR(name) name,
enum class RunningMpi::Question : std::size_t { MPIPROF_FOR_EACH_QUESTION(MPIPROF_ENUMERATOR) };

namespace {

#define MPIPROF_NAME(name) "PMPI_" #name,
constexpr std::array question_names{MPIPROF_FOR_EACH_QUESTION(MPIPROF_NAME)};

// clang-format off
constexpr MpiConstants standard_constants{
    .abi = MpiAbi::standard, .handle_size = sizeof(Word),
    .comm_world = 0x101, .comm_self = 0x102, .comm_null = 0x100, .info_null = 0x130, .request_null = 0x180,
    .byte = 0x247, .no_op = 0x3d,
    .any_source = -1, .any_tag = -2, .proc_null = -3, .root = -4,
    .thread_multiple = 4096, .cartesian = 211, .graph = 212,
    .status_ignore = 0, .in_place = 1, .status_size = 32, .source_offset = 0};

/// Also of Intel MPI, MVAPICH and Cray's.
constexpr MpiConstants mpich_constants{
    .abi = MpiAbi::mpich, .handle_size = sizeof(int),
    .comm_world = 0x44000000, .comm_self = 0x44000001, .comm_null = 0x04000000, .info_null = 0x1c000000,
    .request_null = 0x2c000000, .byte = 0x4c00010d, .no_op = 0x5800000e,
    .any_source = -2, .any_tag = -1, .proc_null = -1, .root = -3,
    .thread_multiple = 3, .cartesian = 2, .graph = 1,
    .status_ignore = 1, .in_place = ~Word{0}, .status_size = 20, .source_offset = 8};

MpiConstants open_mpi_constants(const LinkedObject& library) {
    return {
        .abi = MpiAbi::open_mpi, .handle_size = sizeof(Word),
        .comm_world = library.variable("ompi_mpi_comm_world"),
        .comm_self = library.variable("ompi_mpi_comm_self"),
        .comm_null = library.variable("ompi_mpi_comm_null"),
        .info_null = library.variable("ompi_mpi_info_null"),
        .request_null = library.variable("ompi_request_null"),
        .byte = library.variable("ompi_mpi_byte"),
        .no_op = library.variable("ompi_mpi_op_no_op"),
        .any_source = -1, .any_tag = -1, .proc_null = -2, .root = -4,
        .thread_multiple = 3, .cartesian = 1, .graph = 2,
        .status_ignore = 0, .in_place = 1, .status_size = 24, .source_offset = 0};
}
// clang-format on

MpiConstants constants_of(const LinkedObject& library) {
    if (library.elf().soname().starts_with("libmpi_abi.so")) return standard_constants;
    if (library.definition("MPIR_Dup_fn") != 0) return mpich_constants;
    if (library.definition("ompi_mpi_comm_world") != 0) return open_mpi_constants(library);
    return {};
}

template <class Field>
Field field_at(Word address) {
    Field field{};
    std::memcpy(&field, reinterpret_cast<const void*>(address), sizeof field);
    return field;
}

}  // namespace

RunningMpi::RunningMpi(const LinkedObject& object)
    : constants_{constants_of(object)},
      handle_mask_{constants_.handle_size == sizeof(Word) ? UINT64_MAX : UINT32_MAX},
      type_size_{reinterpret_cast<decltype(type_size_)>(object.definition("PMPI_Type_size_x"))},
      object_{object} {
    static_assert(question_names.size() == questions);
    for (std::size_t question = 0; question < questions; ++question)
        functions_[question] = object.definition(question_names[question]);
}

std::optional<RunningMpi> RunningMpi::containing(Word address) {
    const std::optional<LinkedObject> object = LinkedObject::containing(address);
    if (!object || object->definition("PMPI_Comm_size") == 0) return std::nullopt;
    return RunningMpi{*object};
}

template <class... Arguments>
bool RunningMpi::ask(Question question, Arguments... arguments) const {
    const Word address = functions_[static_cast<std::size_t>(question)];
    return address != 0 && reinterpret_cast<int (*)(Arguments...)>(address)(arguments...) == 0;
}

/// For a function whose last argument takes the answer. Words are little-endian, so one can take any handle.
template <class Answer, class... Arguments>
Answer RunningMpi::answer(Question question, Arguments... arguments) const {
    Answer value{};
    ask(question, arguments..., &value);
    return value;
}

bool RunningMpi::allows_threads() const {
    return answer<int>(Question::Query_thread) >= constants_.thread_multiple;
}

int RunningMpi::rank_in(Word communicator) const {
    int rank = -1;
    ask(Question::Comm_rank, communicator, &rank);
    return rank;
}

int RunningMpi::size_of(Word communicator) const {
    return answer<int>(Question::Comm_size, communicator);
}

int RunningMpi::remote_size(Word communicator) const {
    const bool is_inter = answer<int>(Question::Comm_test_inter, communicator) != 0;
    return is_inter ? answer<int>(Question::Comm_remote_size, communicator) : 0;
}

void RunningMpi::translate(Word owner, Group group, Word world_group, std::span<int> ranks) const {
    const Question question = group == Group::local    ? Question::Comm_group
                              : group == Group::remote ? Question::Comm_remote_group
                                                       : Question::Win_get_group;
    std::array<int, most_translated> asked{};
    std::ranges::copy(ranks, asked.begin());
    std::ranges::fill(ranks, -1);
    const Word members = world_group != 0 ? answer<Word>(question, owner) : 0;
    if (members == 0) return;
    ask(Question::Group_translate_ranks, members, static_cast<int>(ranks.size()), asked.data(), world_group,
        ranks.data());
    free_group(members);
}

Word RunningMpi::group_of(Word communicator) const {
    return answer<Word>(Question::Comm_group, communicator);
}

Word RunningMpi::world_group_of(Word session) const {
    return answer<Word>(Question::Group_from_session_pset, session, "mpi://WORLD");
}

void RunningMpi::free_group(Word group) const {
    if (group != 0) ask(Question::Group_free, &group);
}

int RunningMpi::rank_in_group(Word group) const {
    return answer<int>(Question::Group_rank, group);
}

RunningMpi::Neighbors RunningMpi::neighbors_in(Word communicator) const {
    Neighbors found;
    const int topology = answer<int>(Question::Topo_test, communicator);
    if (topology == constants_.cartesian) {
        const int dimensions = answer<int>(Question::Cartdim_get, communicator);
        found.sources = found.destinations = 2 * dimensions;
        for (int dimension = 0; dimension < std::min(dimensions, 32); ++dimension) {
            int below = 0;
            int above = 0;
            ask(Question::Cart_shift, communicator, dimension, 1, &below, &above);
            found.missing |= std::uint64_t{(below < 0 ? 1U : 0U) + (above < 0 ? 2U : 0U)} << (2 * dimension);
        }
    } else if (topology == constants_.graph) {
        found.sources = answer<int>(Question::Graph_neighbors_count, communicator, rank_in(communicator));
        found.destinations = found.sources;
    } else if (topology > 0) {
        answer<int>(Question::Dist_graph_neighbors_count, communicator, &found.sources, &found.destinations);
    }
    return found;
}

/// The two older ABIs fix the whole layout of a status, which saves two calls for each message.
ReceivedMessage RunningMpi::read_status(Word status) const {
    ReceivedMessage message{.source = field_at<int>(status + constants_.source_offset),
                            .tag = field_at<int>(status + constants_.source_offset + sizeof(int))};
    if (constants_.abi == MpiAbi::open_mpi) {
        message.was_cancelled = field_at<int>(status + 12) != 0;
        message.bytes = field_at<std::int64_t>(status + 16);
    } else if (constants_.abi == MpiAbi::mpich) {
        const auto high = field_at<std::uint32_t>(status + 4);
        message.was_cancelled = high % 2 != 0;
        message.bytes = std::int64_t{high / 2} << 32 | field_at<std::uint32_t>(status);
    } else {
        message.was_cancelled = answer<int>(Question::Test_cancelled, status) != 0;
        message.bytes = answer<std::int64_t>(Question::Get_elements_x, status, constants_.byte);
    }
    message.bytes = std::max<std::int64_t>(message.bytes, 0);
    return message;
}

PathText RunningMpi::info_value(Word info, const char* key) const {
    constexpr int longest = 255;  // every MPI accepts this much
    std::array<char, longest + 1> value{};
    int is_set = 0;
    if (info != constants_.info_null) ask(Question::Info_get, info, key, longest, value.data(), &is_set);
    return PathText{}.add(is_set != 0 ? value.data() : "");
}

}  // namespace mpiprof
