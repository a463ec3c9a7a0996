#include "wrappers/rundir/rank_record.hpp"

#include <unistd.h>

#include <algorithm>

#include "wrappers/rundir/record.hpp"

namespace mpiprof {
namespace {

constexpr RecordKind start_kind{
    "start.txt", "the rank's host and processor may be unknown", {"rank", "host", "interfaces"}};
constexpr RecordKind end_kind{"end.txt",
                              "the rank's run time, exit status and warnings may be unknown",
                              {"wall_ns", "cpu_ns", "profile"}};

Record start_lines(const RankStart& start) {
    Record record;
    record.add_number("rank", start.rank);
    if (start.size) record.add_number("size", *start.size);
    record.add_text("host", start.host);
    record.add_text("boot_id", start.boot_id);
    record.add_text("program", start.program);
    record.add_text("tool", start.tool);
    if (start.skipped) record.add("skipped", {});
    record.add_text("cpu", start.cpu.model);
    record.add_number("vector_bits", start.cpu.vector_bits);
    record.add_number("started_ns", start.started_ns);
    record.add_text("rank_variable", start.rank_variable);
    record.add("interfaces", start.interfaces);
    return record;
}

std::optional<RankNumber> read_job_size(const Record& record, std::vector<Problem>* damage) {
    const auto size = record.number<RankNumber>("size");
    if (record.find("size") == nullptr || (size && *size <= max_job_size)) return size;
    note_damage(start_kind, "start.txt gives an impossible number of ranks", damage);
    return std::nullopt;
}

std::optional<RankStart> parse_start(const Record& record, std::vector<Problem>* damage) {
    const auto rank = record.number<RankNumber>("rank");
    if (!rank) return std::nullopt;
    return RankStart{.rank = *rank,
                     .size = read_job_size(record, damage),
                     .host = record.text("host"),
                     .boot_id = record.text("boot_id"),
                     .program = record.text("program"),
                     .tool = record.text("tool"),
                     .skipped = record.find("skipped") != nullptr,
                     .cpu = {record.text("cpu"), record.number<std::uint32_t>("vector_bits").value_or(0)},
                     .started_ns = record.number<std::int64_t>("started_ns").value_or(0),
                     .rank_variable = record.text("rank_variable"),
                     .interfaces = record.texts("interfaces")};
}

std::optional<UnpausedTime> read_unpaused_time(const RecordLine* line) {
    if (line == nullptr) return std::nullopt;
    return UnpausedTime{line->number<std::int64_t>(0).value_or(0), line->number<std::int64_t>(1).value_or(0)};
}

}  // namespace

std::optional<RankStart> read_rank_start(const RankFolder& folder, std::vector<Problem>* damage) {
    return parse_start(salvage_rank_record(folder, start_kind, damage).value_or(Record{}), damage);
}

void note_lost_start(std::vector<Problem>& damage) {
    note_damage(start_kind, "start.txt is missing, or does not name its rank", &damage);
}

std::optional<RankEnd> read_rank_end(const RankFolder& folder, std::vector<Problem>* damage) {
    const Record record = salvage_rank_record(folder, end_kind, damage).value_or(Record{});
    if (record.find("profile") == nullptr) return std::nullopt;
    const auto wall_ns = record.number<std::int64_t>("wall_ns");
    const auto cpu_ns = record.number<std::int64_t>("cpu_ns");
    if (!wall_ns || !cpu_ns) {
        note_damage(end_kind, "end.txt does not give the times as numbers", damage);
        return std::nullopt;
    }
    const std::vector<Problem> failures = record.problems("failure");
    return RankEnd{.exit_code = record.number<int>("exit_code"),
                   .signal = record.number<int>("signal"),
                   .wall_ns = *wall_ns,
                   .cpu_ns = *cpu_ns,
                   .profile_complete = record.text("profile") == "complete",
                   .failure = failures.empty() ? std::nullopt : std::optional{failures.front()},
                   .warnings = record.problems("warning"),
                   .stop_signal = record.number<int>("stop_signal"),
                   .ended_ns = record.number<std::int64_t>("ended_ns").value_or(0),
                   .unpaused = read_unpaused_time(record.find("unpaused_ns"))};
}

std::vector<RankStart> read_rank_duplicates(const RankFolder& folder) {
    std::vector<RankStart> duplicates;
    for (const std::filesystem::path& file : folder.files("duplicate.", ".txt")) {
        const Record record = salvage_record(file, start_kind, nullptr).value_or(Record{});
        if (auto start = parse_start(record, nullptr)) duplicates.push_back(std::move(*start));
    }
    std::ranges::sort(duplicates, {}, &RankStart::started_ns);
    return duplicates;
}

void write_rank_duplicate(const std::filesystem::path& rank_folder, const RankStart& start) {
    const std::string name = "duplicate." + start.host + '.' + std::to_string(getpid()) + ".txt";
    write_record(rank_folder / name, start_lines(start));
}

void write_rank_start(const std::filesystem::path& rank_folder, const RankStart& start) {
    write_record(rank_folder / "start.txt", start_lines(start));
}

void write_rank_end(const std::filesystem::path& rank_folder, const RankEnd& end) {
    Record record;
    if (end.exit_code) record.add_number("exit_code", *end.exit_code);
    if (end.signal) record.add_number("signal", *end.signal);
    if (end.stop_signal) record.add_number("stop_signal", *end.stop_signal);
    record.add_number("ended_ns", end.ended_ns);
    record.add_number("wall_ns", end.wall_ns);
    record.add_number("cpu_ns", end.cpu_ns);
    if (end.unpaused)
        record.add("unpaused_ns",
                   {std::to_string(end.unpaused->wall_ns), std::to_string(end.unpaused->cpu_ns)});
    record.add_text("profile", end.profile_complete ? "complete" : "partial");
    if (end.failure) record.add_problem("failure", *end.failure);
    for (const Problem& warning : end.warnings) record.add_problem("warning", warning);
    write_record(rank_folder / "end.txt", record);
}

}  // namespace mpiprof
