#include "wrappers/rundir/run_record.hpp"

#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/record.hpp"

namespace mpiprof {
namespace {

constexpr RecordKind run_kind{"run.txt",
                              "the job's command line, exit status and warnings may be unknown",
                              {"mpiprof-run", "started_ns"}};

void check_run_format(const std::filesystem::path& run, std::optional<int> version) {
    if (!version && !list_ranks(run).empty()) return;  // the ranks' records tell enough
    if (!version) {
        read_record(run_record_path(run));  // throws where the folder is another user's
        throw Error{{.what = run.string() + " is not a run directory",
                     .cause = "it has no run.txt that mpiprof wrote",
                     .remedy = "name the folder that the run printed, or that was given to -o"}};
    }
    if (*version > run_format_version) {
        throw Error{{.what = run.string() + " was written by a newer mpiprof",
                     .cause = "its format is " + std::to_string(*version) +
                              ", and this mpiprof reads up to " + std::to_string(run_format_version),
                     .remedy = "read it with the mpiprof that recorded it, or a later one"}};
    }
}

}  // namespace

RunRecord read_run_record(const std::filesystem::path& run) {
    std::vector<Problem> warnings;
    const std::optional<Record> found = salvage_record(run_record_path(run), run_kind, &warnings);
    if (!found) note_damage(run_kind, "run.txt is missing", &warnings);
    const Record record = found.value_or(Record{});
    check_run_format(run, record.number<int>("mpiprof-run"));
    for (Problem& warning : record.problems("warning")) warnings.push_back(std::move(warning));
    return {.id = record.text("id"),
            .command = record.texts("command"),
            .program = record.text("program"),
            .tool = record.text("tool"),
            .size = record.number<RankNumber>("size"),
            .started_ns = record.number<std::int64_t>("started_ns").value_or(0),
            .exit_status = record.number<int>("exit_status"),
            .warnings = std::move(warnings),
            .repetitions = record.number<std::uint32_t>("repetitions").value_or(1),
            .binding_option = record.text("binding_option"),
            .has_hung = record.find("hung") != nullptr};
}

void write_run_record(const std::filesystem::path& run, const RunRecord& record) {
    Record lines;
    lines.add_number("mpiprof-run", run_format_version);
    lines.add_text("id", record.id);
    lines.add("command", record.command);
    lines.add_text("program", record.program);
    lines.add_text("tool", record.tool);
    if (record.size) lines.add_number("size", *record.size);
    lines.add_number("started_ns", record.started_ns);
    if (record.exit_status) lines.add_number("exit_status", *record.exit_status);
    if (record.has_hung) lines.add("hung", {});
    if (record.repetitions > 1) lines.add_number("repetitions", record.repetitions);
    if (!record.binding_option.empty()) lines.add_text("binding_option", record.binding_option);
    for (const Problem& warning : record.warnings) lines.add_problem("warning", warning);
    write_record(run_record_path(run), lines);
}

}  // namespace mpiprof
