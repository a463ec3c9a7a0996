#include "resolver/import/run/call_paths_lines.hpp"

#include "resolver/import/recorded_loads.hpp"
#include "resolver/model/marks.hpp"

namespace mpiprof {
namespace {

/// A frame that is no code has a name in brackets, also in the view by module.
LocationId named_mark(std::string_view name, Interner& tables) {
    return tables.location({tables.module({.kind = ModuleKind::unknown, .path = std::string{name}}),
                            {},
                            tables.label(name, "", 0)});
}

LocationId locate_mark(CodePlace mark, Interner& tables) {
    switch (mark) {
        case marks::lost_callers: return {};
        case marks::calls_left_out: return named_mark(calls_left_out_name, tables);
        case marks::rare_code: return named_mark(rare_code_name, tables);
        case marks::loading: return named_mark(loading_name, tables);
        default: return tables.unknown_location({});
    }
}

/// The loader's name for a file may be relative or a link, and the record of the load has the real path.
std::string_view real_path_of(const CodeModule& named, std::span<const ProcessImage> images) {
    std::string_view path = named.path;
    for (const ProcessImage& image : images) {
        for (const Load& load : image.loads) {
            if (load.build_id != named.build_id) continue;
            if (load.opened_as == named.path || load.path == named.path) return load.path;
            if (!named.build_id.empty()) path = load.path;
        }
    }
    return path;
}

/// Only the last frame of a stack may stand for its lost callers.
StackId push_place(StackId caller, CodePlace place, CodePlaces& places, Interner& tables) {
    return tables.stack(caller,
                        places.locate(caller && place == marks::lost_callers ? marks::unknown_code : place));
}

/// The stack of each call that has costs below it. Others are there for the slices.
std::vector<StackId> intern_calls(const PathProfile& profile, CodePlaces& places, Interner& tables) {
    std::vector<std::uint8_t> is_used(profile.calls.size());
    for (const PathCost& cost : profile.costs) is_used[cost.caller] = 1;
    for (std::size_t call = profile.calls.size() - 1; call > 0; --call)
        is_used[profile.calls[call].caller] |= is_used[call];

    std::vector<StackId> stacks(profile.calls.size());
    for (std::size_t call = 1; call < stacks.size(); ++call) {
        const auto [caller, place] = profile.calls[call];
        if (is_used[call] != 0) stacks[call] = push_place(stacks[caller], place, places, tables);
    }
    return stacks;
}

MetricId cpu_clock_metric(Recording& recording) {
    recording.shape = CostShape::stacks;
    return intern_metric(recording.metrics, {"cpu-clock", "ns", true});
}

void add_path_costs(const PathProfile& profile, CodePlaces& places, Recording& recording) {
    std::vector<StreamId> streams;
    for (const SampledThread& thread : profile.threads) {
        streams.push_back(recording.costs.stream(thread.pid, thread.tid));
        if (!thread.name.empty()) recording.costs[streams.back()].name = thread.name;
    }
    if (profile.main_thread != 0) recording.main_thread = streams[profile.main_thread];

    const std::vector<StackId> callers = intern_calls(profile, places, recording.tables);
    MetricId metric;
    for (const PathCost& cost : profile.costs) {
        const CodePlace place = cost.place == marks::lost_callers ? marks::unknown_code : cost.place;
        const StackId stack = recording.tables.stack(callers[cost.caller], places.locate(place));
        const auto samples = static_cast<std::uint64_t>(cost.samples);
        if (cost.state != ThreadState::running) {
            recording.blocked.push_back({cost.state, streams[cost.thread], stack, cost.ns, samples});
            continue;
        }
        if (!metric) metric = cpu_clock_metric(recording);
        recording.costs.add(streams[cost.thread], StackCost{stack, metric, cost.ns, samples});
    }
}

/// CPU time without samples is a cost of its own, so that it raises no function's share.
void add_unsampled_time(const RecordLine& line, Recording& recording) {
    const MetricId metric = cpu_clock_metric(recording);
    const std::int64_t ns = line.number<std::int64_t>(0).value_or(-1);
    if (ns < 0) throw MalformedInput{"the time without samples cannot be read"};
    if (ns == 0) return;
    const StackId stack = recording.tables.stack({}, named_mark(not_sampled_name, recording.tables));
    recording.costs.add(recording.costs.stream(0, 0), StackCost{stack, metric, ns, 0});
}

}  // namespace

CodePlaces::CodePlaces(const MeasuredSource& source, Interner& tables)
    : images_{source.images},
      tables_{tables},
      modules_{parse_code_modules(source.record)},
      ids_(modules_.size()) {}

LocationId CodePlaces::locate(CodePlace place) {
    if (module_of(place) == 0) return locate_mark(place, tables_);
    const std::size_t index = module_of(place) - 1;
    if (index >= modules_.size()) throw MalformedInput{"a sample lies in a module that is not listed"};
    if (!ids_[index]) ids_[index] = identify(modules_[index]);
    const ModuleKind kind = tables_[ids_[index]].kind;
    const bool in_file = kind == ModuleKind::file || kind == ModuleKind::vdso;
    return tables_.location(
        {ids_[index], in_file ? Position{FileOffset{offset_of(place)}} : RuntimeAddress{offset_of(place)}});
}

StackId CodePlaces::stack(std::span<const CodePlace> places) {
    StackId stack;
    for (auto place = places.rbegin(); place != places.rend(); ++place)
        stack = push_place(stack, *place, *this, tables_);
    return stack;
}

ModuleId CodePlaces::identify(const CodeModule& named) {
    Module module = module_for_mapping(named.path.empty() ? "" : real_path_of(named, images_), named.pid);
    module.build_id = named.build_id;
    identify_module(module, images_, named.pid);
    return tables_.module(std::move(module));
}

void read_call_paths(const MeasuredSource& source, Recording& recording) {
    if (!source.reads_costs) return;
    const std::optional<PathProfile> profile = parse_call_paths(source.record);
    if (!profile) throw MalformedInput{"its call paths cannot be read"};
    CodePlaces places{source, recording.tables};
    add_path_costs(*profile, places, recording);
    if (const RecordLine* const line = source.record.find("unsampled")) add_unsampled_time(*line, recording);
}

}  // namespace mpiprof
