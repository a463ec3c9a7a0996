#include "resolver/pipeline/load_profile.hpp"

#include <algorithm>

#include "resolver/import/saved_copies.hpp"
#include "resolver/pipeline/better_names.hpp"
#include "resolver/pipeline/lost_returns.hpp"
#include "resolver/pipeline/rank_reading.hpp"
#include "resolver/symbols/symbolize.hpp"
#include "resolver/unwind/stack_warnings.hpp"
#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/run_record.hpp"
#include "wrappers/rundir/spawn_record.hpp"

namespace mpiprof {
namespace {

ResolvedProfile resolve_inputs(const Inputs& inputs, ModuleStore& modules, const LoadRequest& request) {
    Profile profile = request.reading().profile(inputs, modules, request.jobs);
    Symbols symbols = symbolize(profile, modules, request.jobs);
    for (Problem& warning : stack_warnings(profile, symbols, modules))
        profile.warnings.push_back(std::move(warning));
    return {std::move(profile), std::move(symbols)};
}

/// See CachedRun::unwinding_files. Empty where no further file could give better stacks.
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
bool can_unwind_further(const CachedRun& cached, ModuleStore& modules) {
    const std::vector<std::uint8_t> now = find_unwinding_files(cached.resolved.profile, modules);
    const auto includes = [](std::uint8_t more, std::uint8_t fewer) { return (more & fewer) == fewer; };
    return now != cached.unwinding_files && std::ranges::equal(now, cached.unwinding_files, includes);
}

/// The stacks stand; names are looked for again, since a debug package may have been installed.
ResolvedProfile refresh_cached_run(const std::string& run, CachedRun cached, ModuleStore& modules,
                                   const LoadRequest& request) {
    const Profile& profile = cached.resolved.profile;
    ChosenNames names = choose_better_names(profile, symbolize(profile, modules, request.jobs), profile,
                                            cached.resolved.symbols, request.search.match);
    cached.resolved.symbols = std::move(names.symbols);
    if (names.improved && request.search.match) write_run_cache(run, cached);
    return std::move(cached.resolved);
}

ResolvedProfile load_run(const Inputs& inputs, ModuleStore& modules, const LoadRequest& request) {
    const std::string& run = inputs.runs.front();
    read_run_record(run);  // a newer format is refused, whatever its cache holds
    const RunFingerprint fingerprint = request.reading().fingerprint(run, request.jobs);
    std::optional<CachedRun> cached = read_run_cache(run);
    if (cached && cached->fingerprint == fingerprint) {
        cached->resolved.profile.job.run_directory = run;
        const SavedCopies copies = find_saved_copies(run);
        for (Module& module : cached->resolved.profile.modules) attach_saved_copy(module, copies);
        if (!can_unwind_further(*cached, modules))
            return refresh_cached_run(run, std::move(*cached), modules, request);
    }

    CachedRun fresh{.fingerprint = fingerprint, .resolved = resolve_inputs(inputs, modules, request)};
    auto& [profile, symbols] = fresh.resolved;
    fresh.unwinding_files = find_unwinding_files(profile, modules);
    if (cached) {
        symbols = choose_better_names(profile, std::move(symbols), cached->resolved.profile,
                                      cached->resolved.symbols, request.search.match)
                      .symbols;
    }
    // A run that has lost files may get them back.
    if (!cached || (request.search.match && fingerprint.size >= cached->fingerprint.size))
        write_run_cache(run, fresh);
    return std::move(fresh.resolved);
}

ResolvedProfile load_inputs(const LoadRequest& request, Progress& progress) {
    const Inputs inputs = find_inputs(request.inputs);
    ModuleStore modules{request.search, progress};
    const bool is_one_run = inputs.runs.size() == 1 && inputs.ranks.empty();
    return is_one_run ? load_run(inputs, modules, request) : resolve_inputs(inputs, modules, request);
}

/// They come last, so a job without any costs one look.
void mark_spawned_ranks(Profile& profile) {
    if (profile.job.run_directory.empty()) return;
    for (auto index = static_cast<std::uint32_t>(profile.ranks.size()); index-- > 0;) {
        Rank& rank = profile.ranks[RankId{index}];
        rank.spawned_by = read_parent(rank_folder(profile.job.run_directory, rank.number));
        if (!rank.spawned_by) return;
    }
}

}  // namespace

RankReading& LoadRequest::reading() const {
    return shared_reading != nullptr ? *shared_reading : RankReading::alone();
}

ResolvedProfile load_profile(const LoadRequest& request, Progress& progress) {
    ResolvedProfile resolved = load_inputs(request, progress);
    distrust_lost_returns(resolved);
    mark_spawned_ranks(resolved.profile);
    return resolved;
}

}  // namespace mpiprof
