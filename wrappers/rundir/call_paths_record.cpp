#include "wrappers/rundir/call_paths_record.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

#include "wrappers/rundir/measured_record.hpp"

namespace mpiprof {
namespace {

using PathNumbers = std::vector<std::int64_t>;

// The fields of the line `paths`.
enum PathsField : std::size_t { period_field, main_field, places_field, calls_field, costs_field };

/// Calls and costs refer to a place by its number in one sorted list.
class PathWriter {
public:
    PathWriter(const PathProfile& profile, const PathSlices& slices, std::int64_t period_ns)
        : period_ns_{period_ns} {
        for (const PathCall& call : profile.calls) places_.push_back(call.place);
        for (const PathCost& cost : profile.costs) places_.push_back(cost.place);
        for (const PathCosts& slice : slices.costs) {
            for (const PathCost& cost : slice) places_.push_back(cost.place);
        }
        std::ranges::sort(places_);
        places_.erase(std::unique(places_.begin(), places_.end()), places_.end());
    }

    std::string places() const {
        PathNumbers steps(places_.size());
        std::adjacent_difference(places_.begin(), places_.end(), steps.begin());
        return pack_numbers(steps);
    }

    std::string calls(const std::vector<PathCall>& calls) const {
        PathNumbers numbers;
        for (std::uint32_t call = 1; call < calls.size(); ++call)
            numbers.insert(numbers.end(), {call - calls[call].caller, number_of(calls[call].place)});
        return pack_numbers(numbers);
    }

    /// In groups of one thread and state.
    std::string costs(const PathCosts& costs) const {
        PathNumbers numbers;
        numbers.reserve(5 * costs.size());
        const PathCost* previous = nullptr;
        std::size_t group_size = 0;  // its place in `numbers`
        std::int64_t caller = 0;
        std::int64_t place = 0;
        for (const PathCost& cost : costs) {
            if (previous == nullptr || cost.thread != previous->thread || cost.state != previous->state) {
                numbers.insert(numbers.end(), {cost.thread, static_cast<std::int64_t>(cost.state), 0});
                group_size = numbers.size() - 1;
            }
            ++numbers[group_size];
            const std::int64_t own_place = number_of(cost.place);
            numbers.insert(numbers.end(), {cost.caller - std::exchange(caller, cost.caller),
                                           own_place - std::exchange(place, own_place), cost.samples,
                                           cost.ns - cost.samples * period_ns_});
            previous = &cost;
        }
        return pack_numbers(numbers);
    }

private:
    std::int64_t number_of(CodePlace place) const {
        return std::ranges::lower_bound(places_, place) - places_.begin();
    }

    std::int64_t period_ns_;
    PathNumbers places_;
};

bool lies_below(std::int64_t number, std::size_t limit) {
    return static_cast<std::uint64_t>(number) < limit;
}

/// Adds `step`, and returns whether the sum lies below `limit`.
bool step_within(std::int64_t& sum, std::int64_t step, std::size_t limit) {
    return !__builtin_add_overflow(sum, step, &sum) && lies_below(sum, limit);
}

/// Each function returns false at damage.
class PathReader {
public:
    bool open(const RecordLine& paths) {
        period_ns_ = paths.number<std::int64_t>(period_field).value_or(-1);
        if (period_ns_ < 0 || paths.fields.size() <= costs_field) return false;
        std::optional<PathNumbers> steps = unpack_numbers(paths.fields[places_field]);
        if (!steps) return false;
        places_ = std::move(*steps);
        CodePlace sum = 0;
        for (CodePlace& place : places_) {
            if (!step_within(sum, place, INT64_MAX)) return false;
            place = sum;
        }
        return true;
    }

    bool read_calls(std::string_view field, std::vector<PathCall>& calls) const {
        const std::optional<PathNumbers> numbers = unpack_numbers(field);
        if (!numbers || numbers->size() % 2 != 0) return false;
        calls.reserve(1 + numbers->size() / 2);
        for (std::span rest{*numbers}; !rest.empty(); rest = rest.subspan(2)) {
            if (rest[0] < 1 || rest[0] > std::ssize(calls) || !lies_below(rest[1], places_.size()))
                return false;
            calls.push_back({static_cast<std::uint32_t>(std::ssize(calls) - rest[0]), place_at(rest[1])});
        }
        return true;
    }

    bool read_costs(std::string_view field, const PathProfile& profile, PathCosts& costs) const {
        const std::optional<PathNumbers> numbers = unpack_numbers(field);
        if (!numbers) return false;
        costs.reserve(numbers->size() / 4);
        std::int64_t caller = 0;
        std::int64_t place = 0;
        for (std::span rest{*numbers}; !rest.empty();) {
            if (rest.size() < 3 || !lies_below(rest[0], profile.threads.size()) ||
                !lies_below(rest[1], static_cast<std::size_t>(ThreadState::other) + 1) ||
                !lies_below(rest[2], (rest.size() - 3) / 4 + 1))
                return false;
            PathCost cost{static_cast<std::uint16_t>(rest[0]), static_cast<ThreadState>(rest[1])};
            std::int64_t left = rest[2];
            for (rest = rest.subspan(3); left-- > 0; rest = rest.subspan(4)) {
                cost.samples = rest[2];
                if (!step_within(caller, rest[0], profile.calls.size()) ||
                    !step_within(place, rest[1], places_.size()) || cost.samples < 0 ||
                    __builtin_mul_overflow(cost.samples, period_ns_, &cost.ns) ||
                    !step_within(cost.ns, rest[3], INT64_MAX))
                    return false;
                cost.caller = static_cast<std::uint32_t>(caller);
                cost.place = place_at(place);
                costs.push_back(cost);
            }
        }
        return true;
    }

private:
    CodePlace place_at(std::int64_t number) const { return places_[static_cast<std::size_t>(number)]; }

    std::int64_t period_ns_ = 0;
    PathNumbers places_;
};

}  // namespace

void add_code_modules(Record& measured, const std::vector<CodeModule>& modules) {
    for (const CodeModule& module : modules)
        measured.add("module", {module.path, module.build_id, std::to_string(module.pid)});
}

std::vector<CodeModule> parse_code_modules(const Record& measured) {
    std::vector<CodeModule> modules;
    for (const RecordLine& line : measured.lines) {
        if (line.key == "module")
            modules.push_back({line.text(0), line.text(1), line.number<std::uint32_t>(2).value_or(0)});
    }
    return modules;
}

void add_call_paths(Record& measured, const PathProfile& profile, const PathSlices& slices,
                    std::int64_t period_ns) {
    for (const SampledThread& thread : std::span{profile.threads}.subspan(1))
        measured.add("sampled_thread", {std::to_string(thread.pid), std::to_string(thread.tid), thread.name});
    const PathWriter writer{profile, slices, period_ns};
    measured.add("paths", {std::to_string(period_ns), std::to_string(profile.main_thread), writer.places(),
                           writer.calls(profile.calls), writer.costs(profile.costs)});
    std::vector<std::string> fields{std::to_string(slices.start_ns), std::to_string(slices.slice_ns)};
    for (const PathCosts& slice : slices.costs) fields.push_back(writer.costs(slice));
    measured.add("path_slices", std::move(fields));
}

std::optional<PathProfile> parse_call_paths(const Record& measured) {
    PathProfile profile;
    const RecordLine* const paths = measured.find("paths");
    if (paths == nullptr) return profile;
    for (const RecordLine& line : measured.lines) {
        if (line.key != "sampled_thread") continue;
        profile.threads.push_back({line.number<std::uint32_t>(0).value_or(0),
                                   line.number<std::uint32_t>(1).value_or(0), line.text(2)});
    }
    profile.main_thread = paths->number<std::uint16_t>(main_field).value_or(UINT16_MAX);
    PathReader reader;
    const bool is_whole = profile.main_thread < profile.threads.size() && reader.open(*paths) &&
                          reader.read_calls(paths->fields[calls_field], profile.calls) &&
                          reader.read_costs(paths->fields[costs_field], profile, profile.costs);
    return is_whole ? std::optional{std::move(profile)} : std::nullopt;
}

std::optional<PathSlices> parse_path_slices(const Record& measured, const PathProfile& profile) {
    const RecordLine* const paths = measured.find("paths");
    const RecordLine* const line = measured.find("path_slices");
    PathReader reader;
    if (paths == nullptr || line == nullptr || !reader.open(*paths)) return std::nullopt;
    PathSlices slices{line->number<std::int64_t>(0).value_or(-1), line->number<std::int64_t>(1).value_or(0)};
    if (slices.start_ns < 0 || slices.slice_ns <= 0) return std::nullopt;
    for (const std::string& field : std::span{line->fields}.subspan(2)) {
        if (!reader.read_costs(field, profile, slices.costs.emplace_back())) return std::nullopt;
    }
    return slices;
}

}  // namespace mpiprof
