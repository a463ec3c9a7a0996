// Turns a process's record of MPI calls into tallies.
#include <algorithm>

#include "resolver/import/recorded_loads.hpp"
#include "resolver/import/run/mpi_kinds.hpp"
#include "resolver/import/run/script_lines.hpp"

namespace mpiprof {
namespace {

/// Spawned ranks have a world of their own, and so has each process under the wrong launcher.
std::vector<PeerTraffic> peers_as_reported(const MpiRecord& record, const Rank& rank) {
    std::vector<PeerTraffic> peers = record.peers;
    if (!rank.spawned_by && record.world_size != 1) return peers;
    const std::int64_t first = std::max<std::int64_t>(rank.number - record.world_rank, 0);
    for (PeerTraffic& traffic : peers) traffic.peer += first;
    return peers;
}

/// For the site that was added last.
void add_script_callers(const TimedMpiCall& call, const MpiRecord& record, Recording& recording) {
    const auto open = std::ranges::find_if(record.open_calls, [&](const TimedMpiCall& other) {
        return other.return_address == call.return_address && other.function == call.function;
    });
    if (call.script_calls.empty() && open == record.open_calls.end()) return;
    Interner& tables = recording.tables;
    const auto timing = static_cast<std::uint32_t>(tallies_of(recording.rank, mpi_tallies).size() - 1);
    if (open != record.open_calls.end())
        add_tally(recording.rank, unreturned_tallies, {timing, {}, open->wall_ns});
    for (const auto& [function, file, line, wall_ns] : call.script_calls) {
        const ModuleId module = script_module(file, std::nullopt, tables);
        const LabelId label = tables.label(function, file, static_cast<std::uint32_t>(line));
        add_tally(recording.rank, script_caller_tallies,
                  {timing, tables.location({module, {}, label}), wall_ns});
    }
}

}  // namespace

void add_mpi_tallies(const MpiRecord& record, std::span<const ProcessImage> images, Recording& recording) {
    Rank& rank = recording.rank;
    CallSites sites{images, recording.tables};
    for (const TimedMpiCall& call : record.calls) {
        const LocationId location = sites.locate(record.pid, ReturnAddress{call.return_address});
        add_tally(rank, call.is_of_main_thread ? mpi_tallies : mpi_thread_tallies,
                  {call.function, location, static_cast<std::uint64_t>(call.calls), call.wall_ns});
        if (call.is_of_main_thread) add_script_callers(call, record, recording);
        if (call.traffic != MpiTraffic{})
            add_tally(rank, traffic_tallies, {call.function, location, call.is_of_main_thread, call.traffic});
    }
    if (record.arguments != MpiArguments::not_read)
        add_tally(rank, peer_tallies, {record.arguments, peers_as_reported(record, rank)});
}

}  // namespace mpiprof
