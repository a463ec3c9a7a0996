#include "wrappers/rundir/patch_lines.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "wrappers/rundir/measured_record.hpp"

namespace mpiprof {
namespace {

using SampleNumbers = std::array<std::int64_t, sizeof(LoopSample) / sizeof(std::int64_t)>;

/// Sums over all ranks must not overflow.
std::optional<std::vector<std::int64_t>> unpack_amounts(std::string_view field) {
    constexpr std::int64_t largest = std::int64_t{1} << 56;
    std::optional<std::vector<std::int64_t>> numbers = unpack_numbers(field);
    const auto is_amount = [](std::int64_t number) { return number >= 0 && number < largest; };
    return numbers && std::ranges::all_of(*numbers, is_amount) ? numbers : std::nullopt;
}

std::optional<ProbeLine> parse_probe_line(const RecordLine& line) {
    const auto facts = unpack_amounts(line.text(4));
    const auto timed = unpack_amounts(line.text(5));
    const auto callers = unpack_amounts(line.text(6));
    if (!facts || !timed || !callers || facts->size() < 7 || timed->size() > duration_classes ||
        callers->size() % 4 != 0)
        return std::nullopt;
    const std::vector<std::int64_t>& fact = *facts;
    ProbeLine probe{{line.text(0), line.text(1), line.text(2), line.text(3), fact[0] != 0, fact[1] != 0,
                     static_cast<std::uint32_t>(fact[2])}};
    probe.function.times = {fact[3], fact[4], fact[5], fact[6], *timed};
    for (auto field = callers->begin(); field != callers->end(); field += 4) {
        probe.callers.push_back(
            {static_cast<std::uint32_t>(field[0]), static_cast<std::uint64_t>(field[1]), field[2], field[3]});
    }
    return probe;
}

}  // namespace

std::int64_t ProbeTimes::timed_calls() const {
    return std::accumulate(timed.begin(), timed.end(), std::int64_t{0});
}

ProbeTimes& ProbeTimes::operator+=(const ProbeTimes& more) {
    calls += more.calls;
    wall_ns += more.wall_ns;
    if (more.timed.empty()) return *this;
    min_ns = timed.empty() ? more.min_ns : std::min(min_ns, more.min_ns);
    max_ns = std::max(max_ns, more.max_ns);
    timed.resize(std::max(timed.size(), more.timed.size()));
    std::ranges::transform(more.timed, timed, timed.begin(), std::plus{});
    return *this;
}

void add_probe_line(Record& measured, const ProbeLine& probe) {
    const auto& [name, module, source_file, remark, is_refused, is_code_match, inlined, times] =
        probe.function;
    const std::array<std::int64_t, 7> facts{is_refused,    is_code_match, inlined,     times.calls,
                                            times.wall_ns, times.min_ns,  times.max_ns};
    std::vector<std::int64_t> callers;
    for (const auto& [pid, return_address, calls, wall_ns] : probe.callers)
        callers.insert(callers.end(), {pid, static_cast<std::int64_t>(return_address), calls, wall_ns});
    measured.add("probe", {name, module, source_file, remark, pack_numbers(facts), pack_numbers(times.timed),
                           pack_numbers(callers)});
}

std::optional<std::vector<ProbeLine>> parse_probe_lines(const Record& measured) {
    std::vector<ProbeLine> probes;
    for (const RecordLine& line : measured.lines) {
        if (line.key != "probe") continue;
        std::optional<ProbeLine> probe = parse_probe_line(line);
        if (!probe) return std::nullopt;
        probes.push_back(std::move(*probe));
    }
    return probes;
}

void write_timed_loops(const std::filesystem::path& rank_folder, const std::vector<TimedLoop>& loops) {
    Record record;
    for (const TimedLoop& loop : loops) {
        std::vector<std::string> fields{
            loop.key, loop.refusal,
            pack_numbers(std::array{loop.instances, loop.iterations, loop.disturbed})};
        fields.insert(fields.end(), loop.reasons.begin(), loop.reasons.end());
        record.add("loop", std::move(fields));
        for (const LoopSample& sample : loop.samples)
            record.add_text("sample", pack_numbers(std::bit_cast<SampleNumbers>(sample)));
    }
    record.add("whole", {});
    write_record(rank_folder / timed_loops_kind.name, record);
}

std::vector<TimedLoop> read_timed_loops(const RankFolder& folder, std::vector<Problem>* damage) {
    const Record record = salvage_rank_record(folder, timed_loops_kind, damage).value_or(Record{});
    std::vector<TimedLoop> loops;
    for (const RecordLine& line : record.lines) {
        if (line.key != "loop" && line.key != "sample") continue;
        const bool is_loop = line.key == "loop";
        auto numbers = is_loop ? unpack_amounts(line.text(2)) : unpack_numbers(line.text(0));
        if (!numbers || numbers->size() < 3 || (!is_loop && loops.empty())) {
            note_damage(timed_loops_kind, "a line of it cannot be read", damage);
            return {};
        }
        if (is_loop) {
            const std::vector<std::string> reasons{line.fields.begin() + 3, line.fields.end()};
            loops.push_back(
                {line.text(0), line.text(1), reasons, (*numbers)[0], (*numbers)[1], (*numbers)[2]});
        } else {
            SampleNumbers sample{};
            std::copy_n(numbers->begin(), std::min(numbers->size(), sample.size()), sample.begin());
            loops.back().samples.push_back(std::bit_cast<LoopSample>(sample));
        }
    }
    return loops;
}

}  // namespace mpiprof
