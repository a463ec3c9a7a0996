// Gives each communicator an identity on which its members agree without a word between them, and turns its
// ranks into those of MPI_COMM_WORLD. Only real peers are translated: Open MPI searches the world for each.
#include "wrappers/inject/mpi/ledger.hpp"

namespace mpiprof {
namespace {

using Group = RunningMpi::Group;

/// By numbering and rank. It starts anew when it is full.
constinit SharedTable<std::int32_t, 8192> translations{};

/// How many communicators were made of the same ranks, where no parent has them all.
constinit SharedTable<std::uint64_t, 1024> made_without_parent{};

constinit std::uint64_t numberings = 0;

void translate(Word handle, Group group, std::span<int> ranks) {
    if (!observed_mpi.has_world) return mpi().translate(handle, group, observed_mpi.session_world, ranks);
    const Word world = mpi().group_of(mpi().constants().comm_world);
    mpi().translate(handle, group, world, ranks);
    mpi().free_group(world);
}

/// Of evenly spread members, which tell a group from its siblings. 0 where one is outside the world.
std::uint64_t hash_of_members(Word handle, Group group, int size) {
    std::array<int, RunningMpi::most_translated> ranks{};
    const std::span sample{ranks.data(), std::min(ranks.size(), static_cast<std::size_t>(size))};
    for (std::size_t i = 0; i < sample.size(); ++i)
        sample[i] = static_cast<int>(i * static_cast<std::size_t>(size) / sample.size());
    translate(handle, group, sample);
    auto hash = static_cast<std::uint64_t>(size);
    for (const int rank : sample) {
        if (rank < 0) return 0;
        hash = mix(hash, static_cast<std::uint64_t>(rank));
    }
    return hash;
}

/// The same on both sides of an inter-communicator.
std::uint64_t hash_of_members(const MpiCommunicator& communicator, Word handle) {
    const std::uint64_t local = hash_of_members(handle, Group::local, communicator.size);
    if (communicator.remote_size == 0 || local == 0) return local;
    const std::uint64_t remote = hash_of_members(handle, Group::remote, communicator.remote_size);
    return remote != 0 ? mix(std::min(local, remote), std::max(local, remote)) : 0;
}

MpiCommunicator describe(Word handle) {
    MpiCommunicator communicator{
        .numbering = ++numberings, .rank = mpi().rank_in(handle), .remote_size = mpi().remote_size(handle)};
    communicator.size = mpi().size_of(handle);
    return communicator;
}

void erase_freed() {
    for (const auto& entry : ledger().communicators.entries()) {
        if (entry.key != 0 && entry.value.size == 0) ledger().communicators.erase(entry.key);
    }
}

void keep(Word handle, const MpiCommunicator& communicator) {
    auto& table = ledger().communicators;
    if (handle == 0) return;
    table.erase(handle);
    if (table.insert(handle, communicator) != nullptr) return;
    erase_freed();
    if (table.insert(handle, communicator) == nullptr) ledger().has_overflowed = true;
}

std::uint64_t identity_from_parent(const MpiOperation& making) {
    return making.communicator != unknown_communicator ? mix(making.communicator, making.number)
                                                       : unknown_communicator;
}

std::uint64_t identity_without_parent(std::uint64_t members) {
    std::uint64_t* made = made_without_parent.find(members);
    if (made == nullptr) made = made_without_parent.insert(members);
    return made != nullptr ? mix(members, ++*made) : unknown_communicator;
}

/// It asks MPI nothing, since the result of MPI_Comm_idup may not be used yet.
void add_duplicate(const Call& call, Word handle, const MpiCommunicator& parent, const MpiOperation& making) {
    if (call.signature.request && known_communicator(handle) != nullptr) return;  // MPI has not set it yet
    MpiCommunicator copy = parent;
    copy.identity = identity_from_parent(making);
    copy.made_at = call_timer.site();
    copy.is_window = call.function >= MpiFunction::Win_allocate;
    copy.collectives = 0;
    copy.spans.note_end({}, call_timer.left(), true);
    keep(handle, copy);
}

}  // namespace

void add_predefined_communicators() {
    const MpiConstants& constants = mpi().constants();
    MpiCommunicator world = describe(constants.comm_world);
    world.identity = world_communicator;
    world.numbering = 0;
    keep(constants.comm_world, world);
    ledger().world_size = world.size;
    ledger().world_rank = world.rank;

    MpiCommunicator self = describe(constants.comm_self);
    self.identity = mix(0, static_cast<std::uint64_t>(world.rank));
    keep(constants.comm_self, self);
}

[[gnu::cold, gnu::noinline]] bool adopt_communicator(Word handle) {
    keep(handle, describe(handle));
    return known_communicator(handle) != nullptr;
}

void add_made_communicator(const Call& call, const MpiOperation& making) {
    const Word handle = handle_behind(call, call.signature.made);
    const MpiCommunicator* const parent =
        call.signature.communicator ? known_communicator(communicator_handle(call)) : nullptr;
    if (handle == mpi().constants().comm_null) return;
    if (call.signature.kind == MpiKind::duplicate) {
        if (parent != nullptr) add_duplicate(call, handle, *parent, making);
        return;
    }
    MpiCommunicator made = describe(handle);
    made.made_at = call_timer.site();
    made.spans.note_end({}, call_timer.left(), true);
    const bool has_common_parent = parent != nullptr && (made.remote_size == 0 || parent->remote_size != 0);
    if (const std::uint64_t members = hash_of_members(made, handle); members == 0) {
        made.identity = unknown_communicator;
    } else if (!has_common_parent) {
        made.identity = identity_without_parent(members);
    } else if (parent->identity != unknown_communicator) {
        made.identity = mix(identity_from_parent(making), members);
    }
    keep(handle, made);
}

void forget_communicator(Word handle) {
    if (MpiCommunicator* const known = known_communicator(handle)) known->size = 0;
}

[[gnu::noinline]] std::int32_t translate_rank(const MpiCommunicator& communicator, Word handle, int rank) {
    const std::uint64_t key = communicator.numbering << 32 | static_cast<std::uint32_t>(rank);
    if (const std::int32_t* const known = translations.find(key)) return *known;
    const Group group = communicator.is_window          ? Group::of_window
                        : communicator.remote_size != 0 ? Group::remote
                                                        : Group::local;
    translate(handle, group, {&rank, 1});
    const std::int32_t world_rank = rank >= 0 ? rank : unknown_peer;
    if (translations.insert(key, world_rank) == nullptr) translations.clear();
    return world_rank;
}

}  // namespace mpiprof
