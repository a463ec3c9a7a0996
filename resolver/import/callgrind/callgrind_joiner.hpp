// Adds up the self costs of a function's instructions before they become locations. See Profile::joined.
#pragma once

#include "resolver/import/callgrind/callgrind_places.hpp"

namespace mpiprof {

class CallgrindJoiner {
public:
    CallgrindJoiner(CallgrindPlaces& places, Interner& tables) : places_{places}, tables_{tables} {}

    /// Whether the line belongs to the code that is being added up.
    bool continues(const CallgrindNames& names, const CallgrindPosition& position) const {
        return outline_ && position.address && outline_->contains(ElfAddress{*position.address}) &&
               names.function.data() == first_.names.function.data() &&
               names.object.data() == first_.names.object.data();
    }

    /// Call `finish` first. Returns false for code without outline, which cannot be joined.
    bool start(const CallgrindNames& names, const CallgrindPosition& position, std::size_t event_count) {
        outline_ = places_.outline_around(names, position);
        if (!outline_) return false;
        first_ = last_ = {names, position};
        costs_.assign(event_count, 0);
        volume_ = {};
        return true;
    }

    void add(const CallgrindNames& names, const CallgrindLine& line) {
        if (line.position.address < first_.position.address) first_ = {names, line.position};
        if (line.position.address > last_.position.address) last_ = {names, line.position};
        for (std::size_t event = 0; event < line.costs.size(); ++event) {
            volume_.add(line.costs[event]);
            costs_[event] += line.costs[event];
        }
    }

    /// Calls `charge` with the place and the costs of what was added since the start, if anything.
    void finish(auto charge) {
        if (!std::exchange(outline_, std::nullopt)) return;
        const JoinedCode code{places_.locate(first_.names, first_.position),
                              places_.locate(last_.names, last_.position)};
        tables_.join(code);
        charge(code.first, costs_);
    }

private:
    struct Instruction {
        CallgrindNames names;
        CallgrindPosition position;
    };

    CallgrindPlaces& places_;
    Interner& tables_;
    std::optional<AddressRange> outline_;
    Instruction first_;
    Instruction last_;
    std::vector<Cost> costs_;
    CostVolume volume_;
};

}  // namespace mpiprof
