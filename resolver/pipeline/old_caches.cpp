// Reads the caches that released versions wrote, and turns them into today's model. No other file knows them.
//
// A struct of today's model is used here only while its fields are still those of the old version. The unit
// tests hold a cache of each version, and fail when that ends: then copy the struct as it was to this file.
#include "resolver/import/kinds.hpp"
#include "resolver/pipeline/run_cache.hpp"
#include "resolver/symbols/names.hpp"
#include "wrappers/message/words.hpp"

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

struct Function {
    std::string name;  ///< demangled only where it is of C++ or of a Fortran module
    ModuleId module;
    std::optional<ElfAddress> entry;
    SourceFileId file;
    std::uint32_t line = 0;
    NamedBy named_by = NamedBy::address;
};

}  // namespace version_1

/// Rust's older scheme was taken for C++, which left `core::fmt::write::h` and 16 digits. Empty for others.
std::string rust_symbol_of(std::string_view name) {
    const std::size_t last = name.rfind("::h");
    if (last == std::string_view::npos || name.size() - last != 19 ||
        name.find_first_not_of("0123456789abcdef", last + 3) != std::string_view::npos)
        return "";
    std::string symbol = "_ZN";
    for (const std::string_view part : split(name, ':')) {
        if (!part.empty()) symbol.append(std::to_string(part.size())).append(part);
    }
    return symbol + 'E';
}

Function upgrade(const version_1::Function& old) {
    Function function{old.name, old.module, old.entry, old.file, old.line, old.named_by};
    if (old.named_by == NamedBy::address) return function;
    std::string name = old.name;
    // As in `solve(int) [clone ._omp_fn.0]`.
    if (const std::size_t clone = name.rfind(" [clone ._omp_fn."); clone != std::string::npos)
        name.erase(clone, std::string_view{" [clone "}.size()).pop_back();
    const bool is_symbol = old.named_by != NamedBy::profile && name.find_first_of(":(") == std::string::npos;
    function.symbol = is_symbol ? name : rust_symbol_of(name);
    function.name = function_name(function.symbol.empty() ? name : function.symbol);
    return function;
}

/// Clang inlines the body of an OpenMP region into a wrapper, and the two were frames of their own.
void join_region_frames(Symbols& symbols) {
    for (ResolvedLocation& location : symbols.locations) {
        Frames joined;
        std::optional<Frame> body;
        for (const Frame& frame : location.frames) {
            const Frame place = std::exchange(body, std::nullopt).value_or(frame);
            const bool is_known =
                frame.function.index < symbols.functions.size();  // the ids are checked later
            if (is_known && &frame != &location.frames.back() &&
                parse_outlined(symbols.functions[frame.function].symbol)) {
                body = place;
            } else {
                joined.push_back({frame.function, place.file, place.line});
            }
        }
        location.frames = std::move(joined);
    }
}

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
    get(symbols.files);
    for (const auto& function : decoder.take<std::vector<version_1::Function>>())
        symbols.functions.add(upgrade(function));
    get(symbols.locations, symbols.modules, symbols.warnings);
    join_region_frames(symbols);
    return cached;
}

}  // namespace mpiprof
