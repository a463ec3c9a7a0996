#include "wrappers/rundir/mpi_record.hpp"

#include <algorithm>
#include <map>

#include "wrappers/message/words.hpp"
#include "wrappers/rundir/rank_record.hpp"
#include "wrappers/rundir/record.hpp"

namespace mpiprof {
namespace {

std::optional<std::uint32_t> mpi_record_pid(std::string_view file_name) {
    const std::vector<std::string_view> parts = split(file_name, '.');
    if (parts.size() != 3 || parts[0] != "mpi" || parts[2] != "txt") return std::nullopt;
    return parse_integer<std::uint32_t>(parts[1]);
}

std::map<std::uint32_t, std::filesystem::path> list_mpi_records(const std::filesystem::path& rank_folder) {
    std::map<std::uint32_t, std::filesystem::path> files;
    std::error_code no_folder;
    for (const auto& entry : std::filesystem::directory_iterator{rank_folder, no_folder}) {
        if (const auto pid = mpi_record_pid(entry.path().filename().native())) files[*pid] = entry.path();
    }
    return files;
}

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
bool is_stale(const Record& record, const std::filesystem::path& rank_folder) {
    const auto covered_ns = record.number<std::int64_t>("so-far");
    const auto end = covered_ns ? read_rank_end(rank_folder) : std::nullopt;
    return end && *covered_ns < end->wall_ns - end->wall_ns / 10;
}

}  // namespace

std::vector<TimedMpiCall> read_mpi_times(const std::filesystem::path& rank_folder) {
    std::vector<TimedMpiCall> times;
    for (const auto& [pid, file] : list_mpi_records(rank_folder)) {
        const Record record = read_record(file).value_or(Record{});
        const auto calls = parse_calls(record, pid);
        if (!calls) {
            throw Error{
                {.what = "its record of MPI times, mpi.*.txt, is damaged; the report uses samples instead",
                 .remedy = "if the run was copied, copy it again"}};
        }
        if (is_stale(record, rank_folder)) return {};
        times.insert(times.end(), calls->begin(), calls->end());
    }
    return times;
}

std::optional<std::uint32_t> read_world_size(const std::filesystem::path& rank_folder) {
    std::optional<std::uint32_t> size;
    for (const auto& [pid, file] : list_mpi_records(rank_folder)) {
        size = std::max(size, read_record(file).value_or(Record{}).number<std::uint32_t>("world-size"));
    }
    return size;
}

}  // namespace mpiprof
