// What --tool=stat counted on one rank, in all and in each marked region: counts.txt. Under other tools a
// region has only its wall time, as a line of measured.txt.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mpiprof {

struct Record;
struct RecordLine;

/// The name under which the elapsed time stands among the events.
inline constexpr const char* wall_time_event = "wall-time";

struct CountedEvent {
    std::string name;
    std::string unit;         ///< "ns" or "events"
    bool user_only = false;   ///< the kernel's part was asked for, and not allowed
    std::string unavailable;  ///< the reason; empty where it was counted
};

struct RatioRule {
    std::string name;
    std::string numerator;
    std::string denominator;
    bool is_share = false;  ///< reads as a percentage
};

/// As measured: neither scaled, nor freed of the cost of measuring.
struct RawCount {
    std::string event;
    std::uint64_t value = 0;
    std::uint64_t enabled_ns = 0;  ///< both 0 for what cannot be multiplexed
    std::uint64_t running_ns = 0;
    std::uint64_t overhead = 0;  ///< what the marks themselves added, by calibration
};

/// The whole program, or one region. An event without a count here was not measured.
struct ScopeCounts {
    std::vector<std::string> path;  ///< the names of the regions from the outermost in; none for the program
    std::uint64_t calls = 0;
    std::uint64_t threads = 0;
    std::vector<RawCount> counts;
};

struct CountRecord {
    std::vector<CountedEvent> events;
    std::vector<RatioRule> ratios;
    std::vector<ScopeCounts> scopes;  ///< the program, then the regions as they were first entered
};

/// Nothing if the text is damaged.
std::optional<CountRecord> parse_count_record(std::string_view text);

void write_count_record(const std::filesystem::path& rank_folder, const CountRecord& record);

void add_timed_region(Record& measured, const ScopeCounts& region);

/// Nothing for a damaged line.
std::optional<ScopeCounts> parse_timed_region(const RecordLine& line);

}  // namespace mpiprof
