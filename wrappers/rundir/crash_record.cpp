#include "wrappers/rundir/crash_record.hpp"

#include <algorithm>

#include "wrappers/rundir/record.hpp"

namespace mpiprof {
namespace {

constexpr RecordKind crash_kind{"crash.*.txt", "the place where the rank failed may be unknown", {"process"}};

std::uint64_t crash_address(const RecordLine& line, std::size_t field) {
    return line.number<std::uint64_t>(field, 16).value_or(0);
}

void place_in_mapping(RecordedFrame& frame, const Record& record) {
    for (const RecordLine& line : record.lines) {
        const std::uint64_t begin = crash_address(line, 0);
        if (line.key != "map" || frame.address < begin || frame.address >= crash_address(line, 1)) continue;
        frame.file_offset = frame.address - begin + crash_address(line, 2);
        frame.path = line.text(3);
    }
}

void read_crash_stack(const Record& record, CrashRecord& crash) {
    for (const RecordLine& line : record.lines) {
        if (line.key == "omitted") {
            crash.facts.omitted_frames = line.number<std::uint64_t>(0).value_or(0);
            crash.facts.omitted_at = static_cast<std::uint32_t>(crash.frames.size());
        }
        if (line.key != "at" && line.key != "return") continue;
        RecordedFrame frame{.address = crash_address(line, 0), .is_return_address = line.key == "return"};
        place_in_mapping(frame, record);
        if (frame.path.find("/libmpiprof-") == std::string::npos) crash.frames.push_back(frame);
    }
    crash.facts.stack_complete = record.find("outermost") != nullptr;
}

void read_faulting_code(const Record& record, CrashFacts& facts) {
    if (const RecordLine* line = record.find("at")) facts.instruction_address = crash_address(*line, 0);
    if (const RecordLine* line = record.find("instruction")) {
        for (std::size_t i = 0; i < line->fields.size(); ++i)
            facts.instruction.push_back(static_cast<std::byte>(crash_address(*line, i)));
    }
    if (const RecordLine* line = record.find("cpu")) {
        for (std::size_t i = 0; i < facts.cpu.size(); ++i) facts.cpu[i] = crash_address(*line, i);
    }
}

/// Nothing where the record was cut before it said what happened, and to whom.
std::optional<CrashRecord> parse_crash(const Record& record) {
    const RecordLine* const process = record.find("process");
    if (process == nullptr) return std::nullopt;
    const RecordLine& ending = record.lines.front();
    CrashRecord crash;
    CrashFacts& facts = crash.facts;
    if (ending.key == "mpi-abort") {
        facts.ending = Ending::mpi_abort;
    } else if (ending.key == "exit") {
        facts.ending = Ending::exit;
    } else if (ending.key != "signal") {
        return std::nullopt;
    }
    facts.number = ending.number<int>(0).value_or(0);
    facts.signal_code = ending.number<int>(1).value_or(0);
    if (const RecordLine* fault = record.find("fault")) facts.fault_address = crash_address(*fault, 0);
    facts.sender = record.number<std::uint32_t>("sender");
    facts.stack_overflow = record.find("stack-overflow") != nullptr;
    facts.time_ns = record.number<std::int64_t>("time").value_or(0);
    facts.pid = process->number<std::uint32_t>(0).value_or(0);
    facts.tid = process->number<std::uint32_t>(1).value_or(0);
    facts.architecture = record.text("architecture");
    facts.under_valgrind = record.find("valgrind") != nullptr;
    read_faulting_code(record, facts);
    read_crash_stack(record, crash);
    return crash;
}

}  // namespace

std::vector<CrashRecord> read_crash_records(const RankFolder& folder, std::vector<Problem>* damage) {
    std::vector<CrashRecord> crashes;
    for (const std::filesystem::path& file : folder.files("crash.", ".txt")) {
        if (auto crash = parse_crash(salvage_record(file, crash_kind, damage).value_or(Record{})))
            crashes.push_back(std::move(*crash));
    }
    std::ranges::sort(crashes, {}, [](const CrashRecord& crash) {
        return std::pair{crash.facts.time_ns, crash.facts.pid};
    });
    return crashes;
}

}  // namespace mpiprof
