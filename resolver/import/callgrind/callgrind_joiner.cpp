#include "resolver/import/callgrind/callgrind_joiner.hpp"

namespace mpiprof {

bool CallgrindJoiner::start(const CallgrindNames& names, const CallgrindPosition& position,
                            std::size_t event_count) {
    outline_ = places_.outline_around(names, position);
    if (!outline_) return false;
    first_ = last_ = {names, position};
    self_.assign(event_count, 0);
    calls_.clear();
    volume_ = {};
    return true;
}

void CallgrindJoiner::reach(const CallgrindNames& names, const CallgrindPosition& position) {
    // Nearly every line moves the end, so only what can differ is copied.
    const auto move = [&, address = position.address.value_or(0)](Instruction& end) {
        end.names.file = names.file;
        end.position.address = address;
        end.position.line = position.line;
    };
    if (position.address < first_.position.address) move(first_);
    if (position.address > last_.position.address) move(last_);
}

void CallgrindJoiner::add_self(const CallgrindNames& names, const CallgrindLine& line) {
    reach(names, line.position);
    for (std::size_t event = 0; event < line.costs.size(); ++event) {
        volume_.add(line.costs[event]);
        self_[event] += line.costs[event];
    }
}

void CallgrindJoiner::add_call(const CallgrindNames& names, const CallgrindPosition& position,
                               const ArcCost& call) {
    reach(names, position);
    calls_.push_back(call);
}

std::optional<CallgrindJoiner::Joined> CallgrindJoiner::finish() {
    if (!std::exchange(outline_, std::nullopt)) return std::nullopt;
    const JoinedCode code{places_.locate(first_.names, first_.position),
                          places_.locate(last_.names, last_.position)};
    tables_.join(code);
    for (ArcCost& call : calls_) call.call_site = code.first;
    return Joined{code.first, self_, calls_};
}

bool may_be_mpi_call(std::string_view callee) {
    const std::string_view start = callee.substr(0, std::string_view{"PMPI_"}.size());
    return callee.empty() || start.find("MPI_") != std::string_view::npos ||
           start.find("mpi_") != std::string_view::npos;
}

}  // namespace mpiprof
