#include "resolver/import/run/call_paths_lines.hpp"

#include <algorithm>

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

/// Makes the stack of a call when a cost first needs it.
class PathStacks {
public:
    PathStacks(const PathProfile& profile, CodePlaces& places, Interner& tables)
        : calls_{profile.calls}, places_{places}, tables_{tables}, stacks_(calls_.size()) {}

    StackId of(const PathCost& cost) {
        for (std::uint32_t call = cost.caller; call != 0 && !stacks_[call]; call = calls_[call].caller)
            unknown_.push_back(call);
        for (; !unknown_.empty(); unknown_.pop_back()) {
            const auto [caller, place] = calls_[unknown_.back()];
            stacks_[unknown_.back()] = push_place(stacks_[caller], place, places_, tables_);
        }
        const CodePlace place = cost.place == marks::lost_callers ? marks::unknown_code : cost.place;
        return tables_.stack(stacks_[cost.caller], places_.locate(place));
    }

private:
    const std::vector<PathCall>& calls_;
    CodePlaces& places_;
    Interner& tables_;
    std::vector<StackId> stacks_;
    std::vector<std::uint32_t> unknown_;
};

MetricId cpu_clock_metric(Recording& recording) {
    recording.shape = CostShape::stacks;
    return intern_metric(recording.metrics, {"cpu-clock", "ns", true});
}

void add_path_costs(const PathProfile& profile, PathStacks& stacks, Recording& recording) {
    std::vector<StreamId> streams;
    for (const SampledThread& thread : profile.threads) {
        streams.push_back(recording.costs.stream(thread.pid, thread.tid));
        if (!thread.name.empty()) recording.costs[streams.back()].name = thread.name;
    }
    if (profile.main_thread != 0) recording.main_thread = streams[profile.main_thread];

    MetricId metric;
    for (const PathCost& cost : profile.costs) {
        const StackId stack = stacks.of(cost);
        const auto samples = static_cast<std::uint64_t>(cost.samples);
        if (cost.state != ThreadState::running) {
            recording.blocked.push_back({cost.state, streams[cost.thread], stack, cost.ns, samples});
            continue;
        }
        if (!metric) metric = cpu_clock_metric(recording);
        recording.costs.add(streams[cost.thread], StackCost{stack, metric, cost.ns, samples});
    }
}

void add_path_slices(const Record& record, const PathProfile& profile, PathStacks& stacks,
                     Recording& recording) {
    constexpr std::int64_t longest_slice_ns = std::int64_t{1} << 50;
    if (record.find("path_slices") == nullptr || profile.costs.empty()) return;
    const std::optional<PathSlices> slices = parse_path_slices(record, profile);
    if (!slices || slices->slice_ns > longest_slice_ns || slices->costs.size() > 1024)
        throw MalformedInput{"its call paths over time cannot be read"};
    Rank& rank = recording.rank;
    if (rank.started_ns == 0) rank.started_ns = slices->start_ns;
    const std::int64_t start_ns =
        std::clamp(slices->start_ns - rank.started_ns, -longest_slice_ns, longest_slice_ns);
    CostSlicer slicer{start_ns, slices->slice_ns, std::max<std::size_t>(slices->costs.size(), 1)};
    CostVolume volume;
    MetricId metric;
    for (std::int64_t time_ns = start_ns; const PathCosts& costs : slices->costs) {
        for (const PathCost& cost : costs) {
            const bool is_running = cost.state == ThreadState::running;
            if (is_running && !metric) metric = cpu_clock_metric(recording);
            const SampledThread& thread = profile.threads[cost.thread];
            volume.add(cost.ns);
            slicer.add({time_ns,
                        {thread.pid, thread.tid, is_running ? metric : MetricId{}, cost.state},
                        stacks.of(cost),
                        cost.ns,
                        static_cast<std::uint64_t>(cost.samples)});
        }
        time_ns += slices->slice_ns;
    }
    if (!slicer.empty()) rank.sliced_costs.push_back(std::move(slicer).finish());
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
    PathStacks stacks{*profile, places, recording.tables};
    add_path_costs(*profile, stacks, recording);
    if (const RecordLine* const line = source.record.find("unsampled")) add_unsampled_time(*line, recording);
    add_path_slices(source.record, *profile, stacks, recording);
}

}  // namespace mpiprof
