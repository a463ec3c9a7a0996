#include <linux/perf_event.h>

#include <algorithm>

#include "wrappers/counters/event.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

namespace fs = std::filesystem;

std::string first_line_of(const fs::path& file) {
    const std::string text = file_text(file);
    return text.substr(0, text.find('\n'));
}

std::vector<fs::path> entries_of(const fs::path& folder) {
    std::error_code no_folder;
    return {fs::directory_iterator{folder, no_folder}, fs::directory_iterator{}};
}

std::uint64_t* config_word(CounterCode& code, std::string_view name) {
    if (name == "config") return &code.config;
    if (name == "config1") return &code.config1;
    return name == "config2" ? &code.config2 : nullptr;
}

/// A format such as "config:0-7,32-35" tells where the value's bits go, from the lowest up.
bool place_bits(CounterCode& code, std::string_view format, std::uint64_t value) {
    const std::size_t colon = format.find(':');
    std::uint64_t* const word = config_word(code, format.substr(0, colon));
    if (word == nullptr || colon == std::string_view::npos) return false;
    for (const std::string_view range : split(format.substr(colon + 1), ',')) {
        const std::vector<std::string_view> ends = split(range, '-');
        const auto first = parse_integer<unsigned>(ends.front());
        const auto last = parse_integer<unsigned>(ends.back());
        if (!first || !last || *last > 63) return false;
        for (unsigned bit = *first; bit <= *last; ++bit, value >>= 1)
            *word = (*word & ~(std::uint64_t{1} << bit)) | (value & 1) << bit;
    }
    return value == 0;
}

bool apply_term(CounterCode& code, const fs::path& pmu, std::string_view term) {
    const std::string name{term.substr(0, term.find('='))};
    const auto value = name == term ? 1 : parse_event_number(term.substr(name.size() + 1));
    const bool is_whole_word = config_word(code, name) != nullptr;
    return value &&
           place_bits(code, is_whole_word ? name + ":0-63" : first_line_of(pmu / "format" / name), *value);
}

}  // namespace

std::optional<CounterCode> encode_pmu_event(const fs::path& pmu, std::string_view terms) {
    const auto type = parse_integer<std::uint32_t>(first_line_of(pmu / "type"));
    if (!type) return std::nullopt;
    CounterCode code{.type = *type};
    for (const std::string_view term : split(terms, ',')) {
        const std::string meaning = first_line_of(pmu / "events" / term);
        for (const std::string_view part : split(meaning.empty() ? term : meaning, ',')) {
            if (!apply_term(code, pmu, part)) return std::nullopt;
        }
    }
    return code;
}

std::vector<std::string> list_pmu_events() {
    std::vector<std::string> names;
    for (const fs::path& pmu : entries_of(pmu_devices)) {
        for (const fs::path& event : entries_of(pmu / "events")) {
            // NAME.unit and NAME.scale lie beside the events.
            if (!event.has_extension()) names.push_back((pmu.filename() / event.filename() / "").string());
        }
    }
    std::ranges::sort(names);
    return names;
}

std::optional<CounterCode> find_tracepoint(std::string_view system, std::string_view name) {
    for (const char* const root : {"/sys/kernel/tracing/events", "/sys/kernel/debug/tracing/events"}) {
        if (const auto id =
                parse_integer<std::uint64_t>(first_line_of(fs::path{root} / system / name / "id")))
            return CounterCode{PERF_TYPE_TRACEPOINT, *id};
    }
    return std::nullopt;
}

/// x86 calls its core PMU "cpu". Those of ARM and of hybrid CPUs list the CPUs that they cover.
bool has_hardware_counters() {
    return std::ranges::any_of(entries_of(pmu_devices), [](const fs::path& pmu) {
        return pmu.filename() == "cpu" || !file_text(pmu / "cpus").empty();
    });
}

}  // namespace mpiprof
