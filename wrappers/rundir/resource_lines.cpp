#include "wrappers/rundir/resource_lines.hpp"

#include <algorithm>

#include "wrappers/rundir/measured_record.hpp"

namespace mpiprof {
namespace {

/// Beyond any real amount, and small enough to be added up over all ranks of a host.
constexpr std::int64_t largest_resource = std::int64_t{1} << 56;

/// The first field of a line, if it has at least `count` numbers that can be amounts. -1 stands for none.
std::vector<std::int64_t> amounts_of(const RecordLine& line, std::size_t count) {
    std::vector<std::int64_t> amounts = unpack_numbers(line.text(0)).value_or(std::vector<std::int64_t>{});
    const auto is_amount = [](std::int64_t number) { return number >= -1 && number < largest_resource; };
    if (amounts.size() < count || !std::ranges::all_of(amounts, is_amount)) amounts.clear();
    return amounts;
}

std::optional<std::int64_t> unless_negative(std::int64_t amount) {
    return amount < 0 ? std::nullopt : std::optional{amount};
}

}  // namespace

void add_memory_line(Record& measured, const MemoryUse& use) {
    const std::array<std::int64_t, 6> amounts{use.peak_bytes,
                                              use.shared_bytes,
                                              use.swapped_bytes,
                                              use.limit_bytes,
                                              use.is_cgroup_limit ? 1 : 0,
                                              static_cast<int>(use.oom_kill)};
    measured.add_text("memory", pack_numbers(amounts));
}

std::optional<MemoryUse> parse_memory_line(const RecordLine& line) {
    const std::vector<std::int64_t> amounts = amounts_of(line, 6);
    if (amounts.empty()) return std::nullopt;
    return MemoryUse{amounts[0], amounts[1],      amounts[2],
                     amounts[3], amounts[4] != 0, static_cast<OomKill>(amounts[5])};
}

void add_placement_line(Record& measured, const CorePlacement& placement) {
    const std::array<std::int64_t, 6> amounts{
        placement.job_cpus, placement.watched_ns,         placement.run_ns,
        placement.wait_ns,  placement.quota.value_or(-1), placement.load.value_or(-1)};
    std::vector fields{pack_numbers(amounts), placement.given_cpus, placement.allowed_cpus,
                       placement.used_cpus};
    for (const auto& [cpus, threads] : placement.busy_threads)
        fields.insert(fields.end(), {cpus, std::to_string(threads)});
    measured.add("placement", std::move(fields));
}

std::optional<CorePlacement> parse_placement_line(const RecordLine& line) {
    const std::vector<std::int64_t> amounts = amounts_of(line, 6);
    if (amounts.empty()) return std::nullopt;
    CorePlacement placement{line.text(1),
                            line.text(2),
                            line.text(3),
                            static_cast<std::uint32_t>(amounts[0]),
                            amounts[1],
                            amounts[2],
                            amounts[3],
                            unless_negative(amounts[4]),
                            unless_negative(amounts[5])};
    for (std::size_t field = 4; field < line.fields.size(); field += 2) {
        const std::optional threads = line.number<std::uint16_t>(field + 1);
        if (!threads) return std::nullopt;
        placement.busy_threads.push_back({line.text(field), *threads});
    }
    return placement;
}

}  // namespace mpiprof
