// What the members of a team tell each other, in the encoding of the run's cache. All run one program, so
// these layouts need no version.
#pragma once

#include "resolver/import/profile_part.hpp"
#include "resolver/pipeline/cache_codec.hpp"
#include "resolver/pipeline/rank_reading.hpp"
#include "resolver/pipeline/team.hpp"

namespace mpiprof {

/// From the root to all. Only the root reads the command line.
struct TeamTask {
    enum class Kind { stop, fingerprint, profile, census };

    Kind kind = Kind::stop;
    std::string directory;  ///< the root's working directory
    Inputs inputs;
    Ranks listed_ranks;  ///< of the run, as the root sees it
    std::size_t rank_count = 0;
    SymbolSearch search;
    unsigned jobs = 0;
};

// clang-format off
auto members(Is<RankFiles> auto& it) { return std::tie(it.number, it.paths); }
auto members(Is<Inputs> auto& it) { return std::tie(it.runs, it.ranks); }
auto members(Is<PathMapping> auto& it) { return std::tie(it.from, it.to); }
auto members(Is<RunFingerprint> auto& it) { return std::tie(it.size, it.hash); }
auto members(Is<EventCode> auto& it) { return std::tie(it.code, it.is_named); }
auto members(Is<RankMetrics> auto& it) { return std::tie(it.all, it.have_cost, it.event_codes); }
auto members(Is<FoundBy> auto& it) { return std::tie(it.rule, it.inferred, it.tag_owner); }
auto members(Is<LibraryCopy> auto& it) { return std::tie(it.name, it.path, it.build_mark, it.size); }
auto members(Is<ForcingRequest> auto& it) { return std::tie(it.path, it.sonames); }
// clang-format on

auto members(Is<TeamTask> auto& it) {
    return std::tie(it.kind, it.directory, it.inputs, it.listed_ranks, it.rank_count, it.search, it.jobs);
}

/// As far as unwinding needs it.
auto members(Is<SymbolSearch> auto& it) {
    return std::tie(it.debug_dirs, it.packages, it.sysroot, it.path_map);
}

auto members(Is<RankFacts> auto& it) {
    return std::tie(it.rank, it.metrics, it.volume, it.shape, it.job, it.warnings, it.failure);
}

// A structured binding stops compiling when its struct gains a member.

auto members(Is<LoaderRecord> auto& it) {
    auto& [forcing, forwarded, audited, own_path, path, folders, missing, preloads, passed_over, without] =
        it;
    return std::tie(forcing, forwarded, audited, own_path, path, folders, missing, preloads, passed_over,
                    without);
}

auto members(Is<LoadedObject> auto& it) {
    auto& [name, is_program, object, found_by, ranks, opened_as, library_path, dlopened] = it;
    return std::tie(name, is_program, object, found_by, ranks, opened_as, library_path, dlopened);
}

auto members(Is<LibraryCensus> auto& it) {
    auto& [hosts, objects, load_orders, settings, unexpected, damage, not_started, stopped] = it;
    return std::tie(hosts, objects, load_orders, settings, unexpected, damage, not_started, stopped);
}

template <class Value>
void send_value(Team& team, std::size_t to, const Value& value) {
    CacheWriter writer;
    writer.put(value);
    team.send(to, writer.bytes);
}

template <class Value>
Value receive_value(Team& team, std::size_t from) {
    const std::string message = team.receive(from);
    return CacheReader{bytes_of(message)}.take<Value>();
}

}  // namespace mpiprof
