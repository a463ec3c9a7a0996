#include "resolver/report/crash_json.hpp"

#include <set>

#include "resolver/analysis/crashes/failures.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

template <class Value>
Json sorted_json(const std::vector<Value>& values) {
    return std::set<Value>{values.begin(), values.end()};
}

Json stack_json(const Report& report, const std::vector<LocationId>& stack) {
    Json frames = Json::array();
    for (const LocationId id : stack) {
        const ResolvedLocation& location = report.symbols.locations[id];
        for (const Frame& frame : location.frames) {
            const Function& function = report.symbols.functions[frame.function];
            frames.push_back(
                {{"name", function.name},
                 {"module", report.profile.modules[function.module].path},
                 {"file", or_null(source_path(report.symbols, frame.file))},
                 {"line", frame.line != 0 ? Json(frame.line) : Json()},
                 {"address", location.address ? Json(format_hex(value(*location.address))) : Json()},
                 {"inlined", &frame != &location.frames.back()},
                 {"named_by", name_of(function.named_by)},
                 {"verified", report.symbols.modules[function.module].verified}});
        }
    }
    return frames;
}

Json failure_json(const Report& report, const Failure& failure) {
    const auto number_if = [&](Ending ending) {
        return failure.ending == ending ? Json(failure.number) : Json();
    };
    const CrashFacts facts = failure.first->fate.crash.value_or(CrashFacts{});
    return {{"ranks", sorted_json(failure.group.ranks)},
            {"hosts", sorted_json(failure.group.hosts)},
            {"first_rank", failure.first->number},
            {"time_ns", failure.time_ns},
            {"signal", failure.ending == Ending::signal ? Json(signal_name(failure.number)) : Json()},
            {"mpi_abort_code", number_if(Ending::mpi_abort)},
            {"exit_code", number_if(Ending::exit)},
            {"cause", or_null(failure.diagnosis.cause)},
            {"remedy", or_null(failure.diagnosis.remedy)},
            {"instruction", or_null(failure.diagnosis.instruction)},
            {"extension", or_null(failure.diagnosis.extension)},
            {"fault_address", facts.fault_address ? Json(format_hex(*facts.fault_address)) : Json()},
            {"stack_overflow", facts.stack_overflow},
            {"frames", stack_json(report, failure.first->fate.stack)},
            {"omitted_frames", facts.omitted_frames}};
}

}  // namespace

void add_crashes(Json& document, const Report& report) {
    const JobFailures job = find_failures(report.profile);
    document["crashes"] = Json::array();
    document["failures"] = Json::array();
    for (const Failure& failure : job.failures)
        document[is_crash(failure) ? "crashes" : "failures"].push_back(failure_json(report, failure));
    document["killed_ranks"] = sorted_json(job.stopped.ranks);
}

}  // namespace mpiprof
