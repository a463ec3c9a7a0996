#include "wrappers/agent/host_survey.hpp"

namespace mpiprof {

Record survey_record(const HostSurvey& survey) {
    Record record;
    record.add_text("name", survey.host);
    if (survey.shares_output) record.add("shares_output", {});
    record.add("interfaces", survey.interfaces);
    record.add("pmi_libraries", survey.pmi_libraries);
    for (const ToolTrial& trial : survey.trials) {
        const Problem failure = trial.failure.value_or(Problem{});
        record.add("trial", {trial.tool, failure.what, failure.cause, failure.remedy});
    }
    if (survey.perf_event_paranoid) record.add_number("paranoid", *survey.perf_event_paranoid);
    if (survey.locked_memory) record.add_number("locked_memory", *survey.locked_memory);
    if (survey.hardware_counters) record.add("hardware_counters", {});
    record.add_text("library_path", survey.library_path);
    record.add_text("preload", survey.preload);
    record.add("missing_programs", survey.missing_programs);
    for (const NeededLibrary& library : survey.libraries) {
        record.add("library", {library.program, library.name, library.path});
    }
    return record;
}

HostSurvey read_survey(const Record& record) {
    HostSurvey survey{.host = record.text("name"),
                      .shares_output = record.find("shares_output") != nullptr,
                      .interfaces = record.texts("interfaces"),
                      .pmi_libraries = record.texts("pmi_libraries"),
                      .perf_event_paranoid = record.number<int>("paranoid"),
                      .locked_memory = record.number<std::uint64_t>("locked_memory"),
                      .hardware_counters = record.find("hardware_counters") != nullptr,
                      .library_path = record.text("library_path"),
                      .preload = record.text("preload"),
                      .missing_programs = record.texts("missing_programs")};
    for (const RecordLine& line : record.lines) {
        if (line.key == "library") survey.libraries.push_back({line.text(0), line.text(1), line.text(2)});
        if (line.key != "trial") continue;
        ToolTrial& trial = survey.trials.emplace_back(ToolTrial{.tool = line.text(0)});
        if (!line.text(1).empty()) trial.failure = Problem{line.text(1), line.text(2), line.text(3)};
    }
    return survey;
}

}  // namespace mpiprof
