// The members of each struct that the cache keeps, for writing and reading alike.
// To keep one more, name it here and raise the version.
#pragma once

#include <concepts>
#include <string_view>
#include <tuple>

#include "resolver/model/symbols.hpp"

namespace mpiprof {

/// A cache of any other version is ignored, and replaced.
inline constexpr std::string_view cache_magic = "mpiprof cache 1\n";

/// `Struct`, const or not.
template <class Type, class Struct>
concept Is = std::same_as<std::remove_const_t<Type>, Struct>;

// clang-format off
auto members(Is<Problem> auto& it) { return std::tie(it.what, it.cause, it.remedy); }
auto members(Is<Segment> auto& it) { return std::tie(it.offset, it.address, it.file_size, it.executable); }
auto members(Is<FileStamp> auto& it) { return std::tie(it.size, it.modified_ns, it.code_hash); }
auto members(Is<MappedExtent> auto& it) { return std::tie(it.offset, it.size); }
auto members(Is<KnownEntry> auto& it) { return std::tie(it.address, it.name); }
auto members(Is<ModuleEvidence> auto& it) { return std::tie(it.extents, it.entries, it.profiled_ns); }
auto members(Is<Metric> auto& it) { return std::tie(it.name, it.unit, it.sampled); }
auto members(Is<Label> auto& it) { return std::tie(it.function, it.file, it.line); }
auto members(Is<Location> auto& it) { return std::tie(it.module, it.position, it.label); }
auto members(Is<StackNode> auto& it) { return std::tie(it.caller, it.location); }
auto members(Is<StackCost> auto& it) { return std::tie(it.stack, it.metric, it.cost, it.samples); }
auto members(Is<ArcCost> auto& it) { return std::tie(it.call_site, it.callee, it.metric, it.inclusive, it.calls); }
auto members(Is<Stream> auto& it) { return std::tie(it.pid, it.tid, it.name, it.stacks, it.arcs); }
auto members(Is<MpiTiming> auto& it) { return std::tie(it.function, it.call_site, it.calls, it.wall_ns); }
auto members(Is<Fate> auto& it) { return std::tie(it.crash, it.stack, it.stop_signal, it.ended_ns); }
auto members(Is<SourceFile> auto& it) { return std::tie(it.path); }
auto members(Is<Frame> auto& it) { return std::tie(it.function, it.file, it.line); }
auto members(Is<ResolvedLocation> auto& it) { return std::tie(it.address, it.frames); }
auto members(Is<Candidate> auto& it) { return std::tie(it.path, it.found_by, it.accepted, it.reason); }
// clang-format on

auto members(Is<KernelEvidence> auto& it) {
    return std::tie(it.release, it.boot_id, it.anchor_symbol, it.anchor_address);
}

/// Without `saved_copy`: the run directory may have moved.
auto members(Is<Module> auto& it) {
    return std::tie(it.kind, it.path, it.build_id, it.stamp, it.architecture, it.segments, it.evidence,
                    it.kernel);
}

/// Without `run_directory`, for the same reason.
auto members(Is<JobDescription> auto& it) {
    return std::tie(it.command, it.tool, it.stack_source, it.stack_size);
}

auto members(Is<CrashFacts> auto& it) {
    return std::tie(it.ending, it.number, it.signal_code, it.fault_address, it.sender, it.stack_overflow,
                    it.time_ns, it.pid, it.tid, it.architecture, it.under_valgrind, it.instruction_address,
                    it.instruction, it.cpu, it.omitted_frames, it.omitted_at, it.stack_complete);
}

auto members(Is<Rank> auto& it) {
    return std::tie(it.number, it.host, it.cpu_model, it.vector_bits, it.data, it.exit_code, it.signal,
                    it.wall_ns, it.cpu_ns, it.lost_samples, it.mpi_timings, it.fate);
}

/// The costs follow apart, one rank at a time.
auto members(Is<Profile> auto& it) {
    return std::tie(it.job, it.shape, it.metrics, it.modules, it.labels, it.locations, it.stacks, it.ranks,
                    it.warnings);
}

auto members(Is<Function> auto& it) {
    return std::tie(it.name, it.module, it.entry, it.file, it.line, it.named_by);
}

auto members(Is<ModuleSources> auto& it) {
    return std::tie(it.symbols_from, it.matched_with, it.verified, it.candidates, it.remedy);
}

auto members(Is<Symbols> auto& it) {
    return std::tie(it.files, it.functions, it.locations, it.modules, it.warnings);
}

}  // namespace mpiprof
