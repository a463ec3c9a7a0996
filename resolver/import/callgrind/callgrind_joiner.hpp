// Adds up the costs of a function's instructions before they become locations. See Profile::joined.
#pragma once

#include "resolver/import/callgrind/callgrind_places.hpp"

namespace mpiprof {

class CallgrindJoiner {
public:
    /// What was added since the start, all at one place. It lasts until the next start.
    struct Joined {
        LocationId place;
        std::span<const Cost> self;  ///< for each event
        std::span<const ArcCost> calls;
    };

    CallgrindJoiner(CallgrindPlaces& places, Interner& tables) : places_{places}, tables_{tables} {}

    /// Whether the line belongs to the code that is being added up.
    bool continues(const CallgrindNames& names, const CallgrindPosition& position) const {
        return outline_ && position.address && outline_->contains(ElfAddress{*position.address}) &&
               names.function.data() == first_.names.function.data() &&
               names.object.data() == first_.names.object.data();
    }

    /// Call `finish` first. Returns false for code without outline, which cannot be joined.
    bool start(const CallgrindNames& names, const CallgrindPosition& position, std::size_t event_count);

    /// Both take a line that `continues`.
    void add_self(const CallgrindNames& names, const CallgrindLine& line);
    void add_call(const CallgrindNames& names, const CallgrindPosition& position, const ArcCost& call);

    std::optional<Joined> finish();

private:
    struct Instruction {
        CallgrindNames names;
        CallgrindPosition position;
    };

    void reach(const CallgrindNames& names, const CallgrindPosition& position);

    CallgrindPlaces& places_;
    Interner& tables_;
    std::optional<AddressRange> outline_;
    Instruction first_;
    Instruction last_;
    std::vector<Cost> self_;
    std::vector<ArcCost> calls_;
    CostVolume volume_;
};

/// Reports give the line of each MPI call, so its site is never joined.
bool may_be_mpi_call(std::string_view callee);

}  // namespace mpiprof
