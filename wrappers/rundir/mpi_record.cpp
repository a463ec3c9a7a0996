#include "wrappers/rundir/mpi_record.hpp"

#include <algorithm>

#include "wrappers/rundir/record.hpp"

namespace mpiprof {
namespace {

/// Nothing where the record is damaged. One that announces no total can only be checked line by line.
std::optional<std::vector<TimedMpiCall>> parse_calls(const Record& record, std::uint32_t pid) {
    std::vector<TimedMpiCall> times;
    std::uint64_t total = 0;
    for (const RecordLine& line : record.lines) {
        if (line.key != "call") continue;
        const auto address = line.number<std::uint64_t>(1, 16);
        const auto calls = line.number<std::uint64_t>(2);
        const auto wall_ns = line.number<std::int64_t>(3);
        if (!address || !calls || !wall_ns || *wall_ns < 0) return std::nullopt;
        times.push_back({pid, line.text(0), *address, *calls, *wall_ns});
        total += *calls + static_cast<std::uint64_t>(*wall_ns);
    }
    const bool is_whole = record.find("total-follows") != nullptr || record.find("total") != nullptr
                              ? record.number<std::uint64_t>("total") == total
                              : !times.empty() || record.find("world-size") != nullptr;
    return is_whole ? std::optional{std::move(times)} : std::nullopt;
}

/// The time that a killed process spent in MPI after its last save would pass for computing.
bool is_stale(const Record& record, std::optional<std::int64_t> wall_ns) {
    const auto covered_ns = record.number<std::int64_t>("so-far");
    return covered_ns && wall_ns && *covered_ns < *wall_ns - *wall_ns / 10;
}

}  // namespace

std::vector<TimedMpiCall> read_mpi_times(const RankFolder& folder, std::optional<std::int64_t> rank_wall_ns) {
    std::vector<TimedMpiCall> times;
    for (const auto& [pid, file] : folder.process_records("mpi")) {
        const Record record = read_record(file).value_or(Record{});
        const auto calls = parse_calls(record, pid);
        if (!calls) {
            throw Error{
                {.what = "its record of MPI times, mpi.*.txt, is damaged; the report uses samples instead",
                 .remedy = "if the run was copied, copy it again"}};
        }
        if (is_stale(record, rank_wall_ns)) return {};
        times.insert(times.end(), calls->begin(), calls->end());
    }
    return times;
}

std::optional<std::uint32_t> read_world_size(const RankFolder& folder) {
    std::optional<std::uint32_t> size;
    for (const auto& [pid, file] : folder.process_records("mpi")) {
        size = std::max(size, read_record(file).value_or(Record{}).number<std::uint32_t>("world-size"));
    }
    return size;
}

}  // namespace mpiprof
