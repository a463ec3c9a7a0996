#include "resolver/pipeline/cache_check.hpp"

#include "resolver/bytes/cursor.hpp"

namespace mpiprof {
namespace {

void require(bool condition) {
    if (!condition) throw MalformedInput{"its tables do not fit together"};
}

template <class Row>
void require_row(Id<Row> id, const Table<Row>& table) {
    require(id.index < table.size());
}

template <class Row>
void require_row_or_none(Id<Row> id, const Table<Row>& table) {
    if (id) require_row(id, table);
}

template <class Enum>
void require_at_most(Enum value, Enum last) {
    require(value >= Enum{} && value <= last);
}

void check_profile(const Profile& profile) {
    require_at_most(profile.shape, CostShape::arcs);
    require_at_most(profile.job.stack_source, StackSource::unwinding);
    for (const Module& module : profile.modules) {
        require_at_most(module.kind, ModuleKind::unknown);
        require_at_most(module.architecture, Architecture::arm);
    }
    for (const Location& location : profile.locations) {
        require_row(location.module, profile.modules);
        require_row_or_none(location.label, profile.labels);
    }
    for (const StackId id : profile.stacks.ids()) {
        const StackNode& node = profile.stacks[id];
        require(!node.caller || (node.caller < id && node.location));
        require_row_or_none(node.location, profile.locations);
    }
    for (const Rank& rank : profile.ranks) {
        require_at_most(rank.data, RankData::skipped);
        if (rank.fate.crash) require_at_most(rank.fate.crash->ending, Ending::exit);
        for (const LocationId frame : rank.fate.stack) require_row(frame, profile.locations);
        for (const MpiTiming& timing : rank.mpi_timings)
            require_row_or_none(timing.call_site, profile.locations);
    }
}

}  // namespace

void check_tables(const ResolvedProfile& resolved) {
    const auto& [profile, symbols] = resolved;
    check_profile(profile);
    require(symbols.locations.size() == profile.locations.size() &&
            symbols.modules.size() == profile.modules.size());
    for (const Function& function : symbols.functions) {
        require_row(function.module, profile.modules);
        require_row_or_none(function.file, symbols.files);
        require_at_most(function.named_by, NamedBy::address);
    }
    for (const ResolvedLocation& location : symbols.locations) {
        require(!location.frames.empty());
        for (const Frame& frame : location.frames) {
            require_row(frame.function, symbols.functions);
            require_row_or_none(frame.file, symbols.files);
        }
    }
}

void check_costs(const Profile& profile, const RankCosts& costs) {
    for (const Stream& stream : costs) {
        for (const StackCost& entry : stream.stacks) {
            require_row(entry.stack, profile.stacks);
            require_row(profile.stacks[entry.stack].location, profile.locations);
            require_row(entry.metric, profile.metrics);
        }
        for (const ArcCost& arc : stream.arcs) {
            require_row(arc.call_site, profile.locations);
            require_row(arc.callee, profile.locations);
            require_row(arc.metric, profile.metrics);
        }
    }
}

}  // namespace mpiprof
