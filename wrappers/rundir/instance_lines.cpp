#include "wrappers/rundir/instance_lines.hpp"

#include <algorithm>
#include <utility>

#include "wrappers/message/numbers.hpp"
#include "wrappers/rundir/measured_record.hpp"

namespace mpiprof {
namespace {

constexpr std::int64_t longest_span_ns = std::int64_t{1} << highest_level;
constexpr std::int64_t latest_moment_ns = std::int64_t{1} << 61;

// The fields of the line `instances`.
enum InstancesField : std::size_t {
    collective_level_field,
    message_level_field,
    sample_period_field,
    step_paths_field,
    instances_field
};

/// For collectives, and for messages.
std::array<std::size_t, 2> room_for_instances(std::uint32_t ranks) {
    const std::size_t share = (std::size_t{1} << 19) / std::max(ranks, 1U);
    return {std::clamp<std::size_t>(share / 3, 16, 256), std::clamp<std::size_t>(share, 64, 768)};
}

void join_equal_paths(std::vector<PathTime>& step) {
    const auto key = [](const PathTime& time) { return std::pair{time.state, time.path}; };
    std::ranges::sort(step, {}, key);
    std::vector<PathTime> joined;
    for (const PathTime& time : step) {
        if (joined.empty() || key(joined.back()) != key(time)) joined.push_back({time.path, time.state});
        joined.back().ns += time.ns;
    }
    step.assign(joined.begin(), joined.end());
    step.shrink_to_fit();
}

std::string pack_paths(const std::vector<PathCall>& paths) {
    std::vector<std::int64_t> numbers;
    for (std::uint32_t path = 1; path < paths.size(); ++path)
        numbers.insert(numbers.end(), {path - paths[path].caller, paths[path].place});
    return pack_numbers(numbers);
}

/// A communicator and a moment are written as the difference to those of the instance before.
std::string pack_instances(const std::vector<KeptInstance>& instances) {
    std::vector<std::int64_t> numbers;
    std::uint64_t communicator = 0;
    std::int64_t left_ns = 0;
    for (const KeptInstance& one : instances) {
        const int flags =
            static_cast<int>(one.kind) + (one.is_of_main_thread ? 0 : 4) + (one.synchronizes ? 8 : 0);
        numbers.insert(
            numbers.end(),
            {flags, one.site, one.peer, one.tag,
             static_cast<std::int64_t>(one.communicator - std::exchange(communicator, one.communicator)),
             static_cast<std::int64_t>(one.number), one.left_ns - std::exchange(left_ns, one.left_ns),
             one.call_ns, one.request_ns - one.call_ns, one.span_ns - one.request_ns, one.outside_ns,
             std::ssize(one.step)});
        for (const auto& [path, state, ns] : one.step)
            numbers.insert(numbers.end(), {path, static_cast<std::int64_t>(state), ns / 1000});
    }
    return pack_numbers(numbers);
}

/// Takes numbers from a list, and remembers whether one was missing or out of its range.
class CheckedNumbers {
public:
    explicit CheckedNumbers(std::string_view field) : numbers_{unpack_numbers(field)}, is_sound_{numbers_} {}

    bool has_more() const { return is_sound_ && next_ < numbers_->size(); }
    bool is_sound() const { return is_sound_; }

    template <class Number = std::int64_t>
    Number take(std::int64_t least, std::int64_t most) {
        is_sound_ = has_more() && (*numbers_)[next_] >= least && (*numbers_)[next_] <= most;
        return static_cast<Number>(is_sound_ ? (*numbers_)[next_++] : 0);
    }

private:
    std::optional<std::vector<std::int64_t>> numbers_;
    std::size_t next_ = 0;
    bool is_sound_;
};

bool parse_step_paths(std::string_view field, std::vector<PathCall>& paths) {
    CheckedNumbers numbers{field};
    while (numbers.has_more()) {
        const auto caller =
            static_cast<std::uint32_t>(std::ssize(paths) - numbers.take(1, std::ssize(paths)));
        paths.push_back({caller, numbers.take(0, INT64_MAX)});
    }
    return numbers.is_sound();
}

KeptInstance parse_instance(CheckedNumbers& numbers, const KeptInstance& previous,
                            const InstanceLines& lines) {
    const auto flags = numbers.take<unsigned>(0, 15);
    KeptInstance one{
        .kind = static_cast<InstanceKind>(flags % 4),
        .is_of_main_thread = (flags & 4) == 0,
        .synchronizes = (flags & 8) != 0,
        .site = numbers.take<std::uint32_t>(0, std::ssize(lines.sites) - 1),
        .peer = numbers.take<std::int32_t>(0, INT32_MAX),
        .tag = numbers.take<std::int32_t>(INT32_MIN, INT32_MAX),
        .communicator = previous.communicator + numbers.take<std::uint64_t>(INT64_MIN, INT64_MAX),
        .number = numbers.take<std::uint64_t>(INT64_MIN, INT64_MAX),
        .left_ns = previous.left_ns + numbers.take(-latest_moment_ns, latest_moment_ns)};
    one.call_ns = numbers.take(0, longest_span_ns);
    one.request_ns = one.call_ns + numbers.take(0, longest_span_ns);
    one.span_ns = one.request_ns + numbers.take(0, longest_span_ns);
    one.outside_ns = numbers.take(0, longest_span_ns);
    one.step.resize(numbers.take<std::size_t>(0, 64));
    for (PathTime& time : one.step) {
        time = {numbers.take<std::uint32_t>(0, std::ssize(lines.paths) - 1),
                numbers.take<ThreadState>(0, static_cast<int>(ThreadState::other)),
                1000 * numbers.take(0, longest_span_ns / 1000)};
    }
    return one;
}

bool parse_instances(std::string_view field, InstanceLines& lines) {
    std::vector<KeptInstance>& instances = lines.sample.instances;
    const KeptInstance none;
    CheckedNumbers numbers{field};
    while (numbers.has_more()) {
        instances.push_back(parse_instance(numbers, instances.empty() ? none : instances.back(), lines));
        if (!instances.back().is_sound()) return false;
    }
    return numbers.is_sound();
}

}  // namespace

bool KeptInstance::is_sound() const {
    return kind <= InstanceKind::probe && peer >= 0 && left_ns >= 0 && left_ns <= latest_moment_ns &&
           call_ns >= 0 && call_ns <= request_ns && request_ns <= span_ns && span_ns <= longest_span_ns &&
           outside_ns >= 0 && outside_ns <= span_ns;
}

void thin_instances(InstanceSample& sample, std::uint32_t ranks) {
    const std::array<std::size_t, 2> room = room_for_instances(ranks);
    for (bool has_raised = true; has_raised;) {
        std::erase_if(sample.instances, [&](const KeptInstance& one) {
            return !is_kept(one.number, one.span_ns, sample.levels[one.pool()]);
        });
        std::array<std::size_t, 2> counts{};
        for (const KeptInstance& one : sample.instances) ++counts[one.pool()];
        has_raised = false;
        for (std::size_t pool = 0; pool < counts.size(); ++pool) {
            if (counts[pool] <= room[pool] || sample.levels[pool] == highest_level) continue;
            ++sample.levels[pool];
            has_raised = true;
        }
    }
}

void shorten_step(std::vector<PathTime>& step, std::size_t most, std::uint64_t draw) {
    if (step.size() <= 1) return;
    join_equal_paths(step);
    if (step.size() <= most) return;
    std::int64_t total_ns = 0;
    for (const PathTime& time : step) total_ns += time.ns;

    // The paths lie end to end, and points at equal distances choose among them.
    const std::int64_t distance = total_ns / static_cast<std::int64_t>(most) + 1;
    auto to_next_point =
        static_cast<std::int64_t>(draw * 0xbf58476d1ce4e5b9 % static_cast<std::uint64_t>(distance));
    for (PathTime& time : step) {
        std::int64_t chosen_ns = 0;
        for (to_next_point -= time.ns; to_next_point < 0; to_next_point += distance) chosen_ns += distance;
        time.ns = chosen_ns;
    }
    std::erase_if(step, [](const PathTime& time) { return time.ns == 0; });
    step.shrink_to_fit();
}

void shorten_steps(InstanceSample& sample, std::uint32_t ranks) {
    const std::size_t most =
        2 * room_for_instances(ranks).back() / std::max<std::size_t>(sample.instances.size(), 1);
    for (KeptInstance& one : sample.instances)
        shorten_step(one.step, std::max<std::size_t>(most, 2), static_cast<std::uint64_t>(one.left_ns));
}

void drop_unused_paths(InstanceLines& lines, std::span<PathTime* const> others) {
    std::vector<PathTime*> users{others.begin(), others.end()};
    for (KeptInstance& one : lines.sample.instances) {
        for (PathTime& time : one.step) users.push_back(&time);
    }
    std::vector<std::uint32_t> numbers(lines.paths.size());
    for (const PathTime* const user : users) {
        for (std::uint32_t path = user->path; path != 0 && numbers[path] == 0;
             path = lines.paths[path].caller)
            numbers[path] = 1;
    }
    std::uint32_t count = 1;
    for (std::size_t path = 1; path < numbers.size(); ++path) {
        if (numbers[path] == 0) continue;
        lines.paths[count] = {numbers[lines.paths[path].caller], lines.paths[path].place};
        numbers[path] = count++;
    }
    lines.paths.resize(count);
    for (PathTime* const user : users) user->path = numbers[user->path];
}

void add_instance_lines(Record& measured, const InstanceLines& lines) {
    const auto& [levels, period_ns, instances] = lines.sample;
    if (instances.empty()) return;
    for (const auto& [pid, function, return_address] : lines.sites)
        measured.add("instance-site", {std::to_string(pid), function, format_hex(return_address).substr(2)});
    measured.add("instances",
                 {std::to_string(levels[0]), std::to_string(levels[1]), std::to_string(period_ns),
                  pack_paths(lines.paths), pack_instances(instances)});
}

std::optional<InstanceLines> parse_instance_lines(const Record& measured) {
    InstanceLines lines;
    const RecordLine* const line = measured.find("instances");
    if (line == nullptr) return lines;
    for (const RecordLine& site : measured.lines) {
        if (site.key != "instance-site") continue;
        const auto pid = site.number<std::uint32_t>(0);
        const auto return_address = site.number<std::uint64_t>(2, 16);
        if (!pid || !return_address) return std::nullopt;
        lines.sites.push_back({*pid, site.text(1), *return_address});
    }
    lines.sample.levels = {line->number<std::uint32_t>(collective_level_field).value_or(0),
                           line->number<std::uint32_t>(message_level_field).value_or(0)};
    lines.sample.period_ns = line->number<std::int64_t>(sample_period_field).value_or(-1);
    const auto [lowest, highest] = std::ranges::minmax(lines.sample.levels);
    const bool is_whole = lowest >= lowest_level && highest <= highest_level && lines.sample.period_ns >= 0 &&
                          line->fields.size() > instances_field &&
                          parse_step_paths(line->fields[step_paths_field], lines.paths) &&
                          parse_instances(line->fields[instances_field], lines);
    return is_whole ? std::optional{std::move(lines)} : std::nullopt;
}

}  // namespace mpiprof
