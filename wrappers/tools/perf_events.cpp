#include <linux/perf_event.h>

#include "wrappers/counters/counter.hpp"
#include "wrappers/counters/event.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/tools/perf.hpp"

namespace mpiprof {
namespace {

/// Not a comma, a brace, or the modifiers behind a brace.
bool names_an_event(std::string_view piece) {
    return piece.find_first_of(",{}:") != 0;
}

/// As TYPE:CONFIG/terms/modes, which perf takes for any PMU.
std::string perf_spelling(const Event& event) {
    const CounterCode code =
        try_counter(event).code;  // perf would fall back to user mode too, and mar the name
    std::string text =
        std::to_string(code.type) + ':' + format_hex(code.config) + "/name='" + event.name + '\'';
    if (code.config1 != 0) text += ",config1=" + format_hex(code.config1);
    if (code.config2 != 0) text += ",config2=" + format_hex(code.config2);
    if (event.period > 0U) text += ",period=" + std::to_string(event.period.value_or(0));
    return text + (code.exclude_kernel ? "/u" : code.exclude_user ? "/k" : "/");
}

/// perf has modifiers that mpiprof lacks, and tables of its own whose names hold a dot.
bool is_for_perf_to_read(std::string_view spec) {
    if (!names_an_event(spec) || spec.find('/') != spec.npos) return true;
    if (parse_oprofile_spec(spec)) return false;
    return generic_or_raw_code(spec.substr(0, spec.find(':'))) ||
           (spec.find('.') != spec.npos && !encode_cpu_event(std::string{spec}).code);
}

/// "cycles" for "cycles:pp". No modifier gives a host a counter that it lacks.
std::string_view without_perfs_modifiers(std::string_view spec) {
    const std::string_view name = spec.substr(0, spec.find(':'));
    const bool has_only_modes = spec.find_first_not_of(":uk", name.size()) == spec.npos;
    return generic_or_raw_code(name) && !has_only_modes && !parse_oprofile_spec(spec) ? name : spec;
}

template <class Judge>
std::optional<Problem> first_problem(std::string_view list, const Judge& judge) {
    for (const std::string_view spec : event_list_pieces(list)) {
        if (!names_an_event(spec)) continue;
        try {
            if (auto problem = judge(spec, find_event(without_perfs_modifiers(spec)))) return problem;
        } catch (const Error&) {
            continue;  // a modifier that only perf knows
        }
    }
    return std::nullopt;
}

}  // namespace

std::string spell_for_perf(std::string_view list) {
    std::string spelled;
    for (const std::string_view piece : event_list_pieces(list)) {
        const std::optional<Event> event = is_for_perf_to_read(piece) ? std::nullopt : find_event(piece);
        spelled +=
            event && event->code.type != PERF_TYPE_TRACEPOINT ? perf_spelling(*event) : std::string{piece};
    }
    return spelled;
}

std::optional<Problem> find_unavailable_event(std::string_view list) {
    return first_problem(list, [](std::string_view spec, const std::optional<Event>& event) {
        Problem obstacle = event ? try_counter(*event).obstacle : Problem{};
        if (obstacle.what.empty()) return std::optional<Problem>{};
        obstacle.what = std::string{spec} + " is unavailable: " + obstacle.what;
        return std::optional{obstacle};
    });
}

std::optional<Problem> find_unknown_event(std::string_view list) {
    return first_problem(list, [](std::string_view spec, const std::optional<Event>& event) {
        if (event) return std::optional<Problem>{};
        Problem problem = unknown_event(spec);
        problem.remedy += "\n`perf list` has further names, which only perf can sample";
        return std::optional{problem};
    });
}

}  // namespace mpiprof
