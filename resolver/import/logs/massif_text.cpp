// Reads massif's heap snapshots. The largest becomes the profile: each allocating stack with the bytes that
// it held. Together they give the heap's size over time.
#include "resolver/import/recorded_loads.hpp"
#include "resolver/import/recording.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// A line of a snapshot's tree, such as " n2: 4000 0x4005E7: grow (grid.c:5)". Its children are its callers.
struct HeapNode {
    std::size_t depth = 0;
    Cost bytes = 0;
    std::optional<RuntimeAddress> address;  ///< massif has stepped it back into the call
    std::string_view place;
};

std::string_view take_word(std::string_view& text) {
    const std::string_view word = text.substr(0, text.find(' '));
    text.remove_prefix(std::min(text.size(), word.size() + 1));
    return word;
}

std::optional<HeapNode> parse_heap_node(std::string_view line) {
    HeapNode node{.depth = line.find_first_not_of(' ')};
    if (node.depth == std::string_view::npos || line[node.depth] != 'n') return std::nullopt;
    line.remove_prefix(node.depth);
    take_word(line);
    node.bytes = parse_integer<Cost>(take_word(line)).value_or(-1);
    if (node.bytes < 0 || node.depth > max_stack_depth)
        throw MalformedInput{"a line of its heap tree is damaged"};
    if (line.starts_with("0x")) {
        const std::string_view word = take_word(line);
        if (const auto address = parse_integer<std::uint64_t>(word.substr(2, word.size() - 3), 16))
            node.address = RuntimeAddress{*address};
    }
    node.place = line;
    return node;
}

std::vector<HeapNode> largest_heap_tree(std::span<const std::string_view> lines) {
    std::vector<std::vector<HeapNode>> trees(2);  // the largest so far, and the one being read
    const auto keep_larger = [&] {
        if (!trees[1].empty() && (trees[0].empty() || trees[1].front().bytes > trees[0].front().bytes))
            trees[0].swap(trees[1]);
        trees[1].clear();
    };
    for (const std::string_view line : lines) {
        const auto node = parse_heap_node(line);
        if (!node) continue;
        if (node->depth == 0) keep_larger();
        trees[1].push_back(*node);
    }
    keep_larger();
    return trees[0];
}

/// Each snapshot has the lines "time=655440" and "mem_heap_B=224685".
Series heap_over_time(std::span<const std::string_view> lines, std::uint32_t pid) {
    Series heap{.name = "heap", .unit = "bytes", .time_unit = "instructions", .pid = pid};
    std::vector<SeriesPoint> points;
    std::int64_t scale = 1;
    std::optional<std::int64_t> time;
    for (const std::string_view line : lines) {
        const auto number = [&] { return parse_integer<std::int64_t>(line.substr(line.find('=') + 1)); };
        if (line == "time_unit: B") {
            heap.time_unit = "bytes";
        } else if (line == "time_unit: ms") {
            heap.time_unit = "ns";
            scale = 1'000'000;
        } else if (line.starts_with("time=")) {
            time = number();
        } else if (line.starts_with("mem_heap_B=")) {
            const std::int64_t earliest = points.empty() ? 0 : points.back().time / scale;
            const auto bytes = number();
            if (time && bytes && *time >= earliest && *time <= INT64_MAX / scale)
                points.push_back({*time * scale, *bytes});
        }
    }
    heap.points = points;
    return heap;
}

class HeapTreeReader {
public:
    HeapTreeReader(const ProfileSource& source, Recording& recording)
        : recording_{recording},
          metric_{intern_metric(recording.metrics, {"peak-heap", "bytes"})},
          stream_{recording.costs.stream(source.pid, 0)} {
        if (const ProcessImage* image = last_image(source.images, source.pid))
            space_ = recorded_address_space(*image);
    }

    void read(const std::vector<HeapNode>& tree) {
        for (const HeapNode& node : tree) {
            while (path_.size() > node.depth) leave();
            if (path_.size() != node.depth) throw MalformedInput{"its heap tree skips a level"};
            // Where the places below massif's threshold are callers, their bytes stay with the callee.
            if (!node.address && node.depth > 1) continue;
            if (!path_.empty()) path_.back().own_bytes -= node.bytes;
            path_.push_back({node.depth == 0 ? LocationId{} : locate(node), node.bytes});
        }
        while (!path_.empty()) leave();
    }

private:
    struct Step {
        LocationId location;
        Cost own_bytes = 0;  ///< those whose stack ends here
    };

    LocationId locate(const HeapNode& node) {
        Interner& tables = recording_.tables;
        if (node.address && space_.find(*node.address) != nullptr)
            return space_.locate(*node.address, tables);
        // Without a run's records there is only what massif itself knew: "grow (grid.c:5)" or "??? (in
        // libx.so)".
        const std::string_view function =
            node.address ? node.place.substr(0, node.place.rfind(" (")) : "[many small places]";
        if (function == "???" && node.address) return tables.unknown_location(*node.address);
        return tables.location(
            {tables.module({.kind = ModuleKind::unknown}), {}, tables.label(function, "", 0)});
    }

    void leave() {
        StackId stack;
        if (path_.back().own_bytes > 0) {
            for (auto step = path_.rbegin(); step + 1 != path_.rend(); ++step)
                stack = recording_.tables.stack(stack, step->location);
        }
        if (stack) recording_.costs.add(stream_, StackCost{stack, metric_, path_.back().own_bytes});
        path_.pop_back();
    }

    Recording& recording_;
    MetricId metric_;
    StreamId stream_;
    AddressSpace space_;
    std::vector<Step> path_;
};

bool is_massif_profile(Bytes start) {
    return as_text(start).starts_with("desc: ") &&
           as_text(start).find("\ntime_unit: ") != std::string_view::npos;
}

void read_massif_profile(const ProfileSource& source, Recording& recording) {
    std::vector<std::string_view> lines = split(as_text(source.bytes), '\n');
    const bool is_cut = !lines.back().empty();
    lines.pop_back();
    for (std::string_view& line : lines) line.remove_suffix(line.ends_with('\r') ? 1 : 0);

    recording.rank.series.push_back(heap_over_time(lines, source.pid));
    recording.shape = CostShape::stacks;
    HeapTreeReader{source, recording}.read(largest_heap_tree(lines));
    if (is_cut) throw MalformedInput{"it ends inside a line"};
}

}  // namespace

constinit const FileFormat massif_format{
    .tool = "massif", .recognizes = is_massif_profile, .read = read_massif_profile, .is_text = true};

}  // namespace mpiprof
