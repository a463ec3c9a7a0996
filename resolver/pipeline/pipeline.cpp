#include "resolver/pipeline/pipeline.hpp"

#include <algorithm>

#include "resolver/pipeline/better_names.hpp"
#include "resolver/pipeline/lost_returns.hpp"
#include "resolver/pipeline/run_cache.hpp"
#include "resolver/symbols/symbolize.hpp"
#include "resolver/unwind/stack_warnings.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/layout.hpp"

namespace mpiprof {

struct CacheState {
    RunFingerprint fingerprint;       ///< of the run as it is now
    std::optional<CachedRun> cached;  ///< as it was found
    bool is_reused = false;           ///< its profile and libraries have moved into the measurements
};

namespace {

/// See CacheOrigin::unwinding_files. Empty where no further file could give better stacks.
std::vector<std::uint8_t> find_unwinding_files(const Profile& profile, ModuleStore& modules) {
    const auto is_cut = [](const StackNode& node) { return !node.location; };
    if (profile.job.stack_source != StackSource::unwinding ||
        std::none_of(profile.stacks.begin(), profile.stacks.end(), is_cut)) {
        return {};
    }
    std::vector<std::uint8_t> found;
    for (const Module& module : profile.modules) {
        const bool has_file = module.kind == ModuleKind::file || module.kind == ModuleKind::vdso;
        const ModuleFiles* const files = has_file ? &modules.files(module, Reach::local) : nullptr;
        const bool has_code = has_file && files->code;
        const bool has_dwarf = has_file && files->debug && files->debug->has_dwarf();
        found.push_back(static_cast<std::uint8_t>((has_code ? 1 : 0) | (has_dwarf ? 2 : 0)));
    }
    return found;
}

/// Whether files have appeared that the cached stacks were unwound without, and none has gone.
bool can_unwind_further(const Profile& profile, const CacheOrigin& origin, ModuleStore& modules) {
    const std::vector<std::uint8_t> now = find_unwinding_files(profile, modules);
    const auto includes = [](std::uint8_t more, std::uint8_t fewer) { return (more & fewer) == fewer; };
    return now != origin.unwinding_files && std::ranges::equal(now, origin.unwinding_files, includes);
}

/// Such a rank may replace its counts by others of the same size, which the fingerprint does not show.
bool may_still_run(const Rank& rank) {
    return !rank.wall_ns && rank.data == RankData::partial;
}

/// Takes from `fresh` all that holds no addresses, and so needs no binaries. Both are of the same files.
void take_unnamed_data(Measurements& cached, Measurements fresh) {
    cached.libraries = std::move(fresh.libraries);
    if (fresh.profile.ranks.size() != cached.profile.ranks.size()) return;
    for (const RankId id : cached.profile.ranks.ids()) {
        Rank& rank = cached.profile.ranks[id];
        Rank& now = fresh.profile.ranks[id];
        rank.spawned_by = now.spawned_by;
        rank.series = std::move(now.series);
        for (auto& [kind, tallies] : now.tallies) {
            if (tallies.places.empty()) rank.tallies[kind] = std::move(tallies);
        }
    }
}

/// Nothing where the run has changed since it was cached, or its stacks can now be unwound further.
std::optional<Measurements> reuse_cache(CachedRun& cached, ImportPlan plan, ModuleStore& modules,
                                        unsigned jobs, RankReading& reading) {
    if (reading.fingerprint(plan, jobs) != cached.origin.fingerprint) return std::nullopt;
    Measurements measured{std::move(cached.profile), std::move(cached.libraries)};
    attach_run(measured, plan.runs.front());
    if (can_unwind_further(measured.profile, cached.origin, modules)) {
        cached.profile = std::move(measured.profile);  // to compare the names later
        return std::nullopt;
    }
    const Table<Rank>& ranks = measured.profile.ranks;
    if (!measured.libraries || std::any_of(ranks.begin(), ranks.end(), may_still_run)) {
        plan.reads_costs = false;
        take_unnamed_data(measured, reading.read(plan, modules, jobs).measured);
    }
    return measured;
}

std::vector<Profile> read_repetitions(const JobDescription& job, ModuleStore& modules, unsigned jobs,
                                      RankReading& reading) {
    std::vector<Profile> repetitions;
    for (std::uint32_t number = 2; number <= job.repetitions; ++number) {
        const std::string folder = repetition_folder(job.run_directory, number);
        if (!is_run_directory(folder)) break;
        const ImportPlan plan{.runs = {open_run(folder)}, .reads_costs = false};
        repetitions.push_back(reading.read(plan, modules, jobs).measured.profile);
    }
    return repetitions;
}

Problem newer_cache_warning(const std::string& run) {
    return {.what = "the cache of " + shell_quote(run) + " was written by a newer mpiprof, and is not used",
            .cause =
                "programs and libraries that were rebuilt or deleted since then have no names in this report",
            .remedy = "read the run with the newer mpiprof"};
}

Measurements import_run(const ImportPlan& plan, ModuleStore& modules, unsigned jobs, RankReading& reading) {
    const std::string& run = plan.runs.front().folder;
    CacheState state{.cached = read_run_cache(run)};
    Measurements measured;
    if (auto reused =
            state.cached ? reuse_cache(*state.cached, plan, modules, jobs, reading) : std::nullopt) {
        measured = std::move(*reused);
        state.fingerprint = state.cached->origin.fingerprint;
        state.is_reused = true;
    } else {
        Imported imported = reading.read(plan, modules, jobs);
        measured = std::move(imported.measured);
        state.fingerprint = imported.fingerprint;
        if (stored_cache_version(run) > cache_version)
            measured.profile.warnings.push_back(newer_cache_warning(run));
    }
    measured.repetitions = read_repetitions(measured.profile.job, modules, jobs, reading);
    measured.cache = std::make_shared<const CacheState>(std::move(state));
    return measured;
}

/// Gives `symbols` the cached names where those are better, and rewrites the cache if it gains by that.
/// Returns the warnings about the stacks.
std::vector<Problem> consult_cache(const Measurements& measured, Symbols& symbols, ModuleStore& modules) {
    const Profile& profile = measured.profile;
    const auto& [fingerprint, cached, is_reused] = *measured.cache;
    const CacheOrigin origin = cached && is_reused
                                   ? cached->origin
                                   : CacheOrigin{fingerprint, find_unwinding_files(profile, modules),
                                                 stack_warnings(profile, symbols, modules)};
    bool is_better = true;
    if (cached) {
        const bool keeps_matches = modules.search().match;
        ChosenNames names =
            choose_better_names(profile, std::move(symbols), is_reused ? profile : cached->profile,
                                cached->symbols, keeps_matches);
        symbols = std::move(names.symbols);
        // A run that has lost files may get them back.
        is_better = keeps_matches &&
                    (is_reused ? names.improved : fingerprint.size >= cached->origin.fingerprint.size);
    }
    if (is_better) write_run_cache(profile.job.run_directory, origin, measured, symbols);
    return origin.stack_warnings;
}

}  // namespace

Measurements import_inputs(const std::vector<std::string>& inputs, ModuleStore& modules, unsigned jobs,
                           RankReading& reading) {
    const ImportPlan plan = plan_import(find_inputs(inputs));
    Measurements measured = plan.is_one_run() ? import_run(plan, modules, jobs, reading)
                                              : reading.read(plan, modules, jobs).measured;
    distrust_lost_returns(measured.profile, modules);
    return measured;
}

Symbols symbolize(const Measurements& measured, ModuleStore& modules, unsigned jobs) {
    Symbols symbols = symbolize(measured.profile, modules, jobs);
    const std::vector<Problem> about_stacks = measured.cache
                                                  ? consult_cache(measured, symbols, modules)
                                                  : stack_warnings(measured.profile, symbols, modules);
    symbols.warnings.insert(symbols.warnings.begin(), about_stacks.begin(), about_stacks.end());
    symbols.misattributed = measured.profile.misattributed;
    if (symbols.misattributed) {
        for (ModuleSources& sources : symbols.modules) sources.verified = false;
    }
    return symbols;
}

ResolvedProfile load_profile(const LoadRequest& request, Progress& progress) {
    ModuleStore modules{request.search, progress};
    Measurements measured = import_inputs(request.inputs, modules, request.jobs, *request.shared_reading);
    Symbols symbols = symbolize(measured, modules, request.jobs);
    return {std::move(measured.profile), std::move(symbols)};
}

}  // namespace mpiprof
