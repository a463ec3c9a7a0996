// Reads the caches that released versions wrote, and turns them into today's model. No other file knows them.
//
// A struct of today's model is used here only while its fields are still those of the old version. The unit
// tests hold a cache of each version, and fail when that ends: then copy the struct as it was to this file.
#include "resolver/import/kinds.hpp"
#include "resolver/pipeline/run_cache.hpp"

namespace mpiprof {
namespace {

namespace version_1 {

struct Job {
    std::vector<std::string> command;
    std::string tool;
    StackSource stack_source = StackSource::none;
    std::optional<std::uint32_t> stack_size;
};

struct Module {
    ModuleKind kind = ModuleKind::file;
    std::string path;
    std::string build_id;
    std::optional<FileStamp> stamp;
    Architecture architecture = Architecture::unknown;
    std::vector<Segment> segments;
    ModuleEvidence evidence;
    KernelEvidence kernel;
};

struct Rank {
    RankNumber number = 0;
    std::string host;
    std::string cpu_model;
    std::uint32_t vector_bits = 0;
    RankData data = RankData::complete;
    std::optional<int> exit_code;
    std::optional<int> signal;
    std::optional<std::int64_t> wall_ns;
    std::optional<std::int64_t> cpu_ns;
    std::uint64_t lost_samples = 0;
    std::vector<MpiTiming> mpi_timings;
    std::optional<CrashFacts> crash;
    std::vector<LocationId> crash_stack;
    std::optional<int> stop_signal;
    std::int64_t ended_ns = 0;
};

}  // namespace version_1

JobDescription upgrade(const version_1::Job& old) {
    return {.command = old.command,
            .tool = old.tool,
            .stack_source = old.stack_source,
            .stack_size = old.stack_size};
}

Module upgrade(const version_1::Module& old) {
    return {.kind = old.kind,
            .path = old.path,
            .build_id = old.build_id,
            .stamp = old.stamp,
            .architecture = old.architecture,
            .segments = old.segments,
            .evidence = old.evidence,
            .kernel = old.kernel};
}

Rank upgrade(const version_1::Rank& old) {
    Rank rank{.number = old.number,
              .host = old.host,
              .cpu_model = old.cpu_model,
              .vector_bits = old.vector_bits,
              .data = old.data,
              .exit_code = old.exit_code,
              .signal = old.signal,
              .stop_signal = old.stop_signal,
              .ended_ns = old.ended_ns,
              .wall_ns = old.wall_ns,
              .cpu_ns = old.cpu_ns,
              .lost_samples = old.lost_samples};
    for (const MpiTiming& timing : old.mpi_timings) add_tally(rank, mpi_tallies, timing);
    if (old.crash)
        rank.snapshots.push_back({std::string{crash_snapshot}, old.crash_stack, to_tally(*old.crash)});
    return rank;
}

}  // namespace

CachedRun decode_version_1(Decoder& decoder) {
    CachedRun cached;
    const auto get = [&](auto&... values) { (decoder.get(values), ...); };
    get(cached.origin.fingerprint, cached.origin.unwinding_files);

    Profile& profile = cached.profile;
    profile.job = upgrade(decoder.take<version_1::Job>());
    get(profile.shape, profile.metrics);
    for (const auto& module : decoder.take<std::vector<version_1::Module>>())
        profile.modules.add(upgrade(module));
    get(profile.labels, profile.locations, profile.stacks);
    for (const auto& rank : decoder.take<std::vector<version_1::Rank>>()) profile.ranks.add(upgrade(rank));
    get(profile.warnings);

    Symbols& symbols = cached.symbols;
    get(symbols.files, symbols.functions, symbols.locations, symbols.modules, symbols.warnings);
    return cached;
}

}  // namespace mpiprof
