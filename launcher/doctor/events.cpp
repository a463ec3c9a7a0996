#include "launcher/doctor/events.hpp"

#include <algorithm>
#include <cctype>

#include "wrappers/counters/counter.hpp"
#include "wrappers/counters/event.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

Availability availability_of(const Event& event) {
    const Counter counter = try_counter(event);
    if (counter.source == CountSource::none) return {.obstacle = counter.obstacle};
    return {.is_user_only = counter.user_only, .is_from_usage = counter.source != CountSource::perf_event};
}

Pmu named_pmu(std::string name) {
    admit_absent_pmus();
    if (const auto missing = find_missing_catalogue()) throw Error{*missing};
    std::ranges::transform(name, name.begin(),
                           [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
    std::vector<std::string> cores;
    for (const Pmu& pmu : known_pmus()) {
        if (pmu.name == name) return pmu;
        if (pmu.is_core) cores.push_back(pmu.name);
    }
    std::ranges::sort(cores);
    const std::vector<std::string> nearest = nearest_names(name, cores);
    throw Error{{.what = "libpfm4 knows no PMU called " + shell_quote(name) + " on this architecture",
                 .cause = nearest.empty() ? "" : "the nearest names are " + join(nearest, ", "),
                 .remedy = "the CPUs that it knows are " + join(cores, ", ")},
                exit_status::usage};
}

/// An event that needs a mask is tried with its first.
Availability availability_of(const CpuEvent& event, const Pmu& pmu) {
    if (!pmu.is_present) return {.is_known = false};
    const std::string name = pmu.name + "::" + event.name;
    std::optional<CounterCode> code = encode_cpu_event(name).code;
    if (!code && !event.masks.empty()) code = encode_cpu_event(name + ':' + event.masks.front().name).code;
    return code ? availability_of(Event{.code = *code}) : Availability{.is_known = false};
}

EventEntry entry_of(const CpuEvent& event, const Pmu& pmu) {
    return {event.name, pmu.name, event.description, event.masks, availability_of(event, pmu)};
}

void add_events_of(EventListing& listing, const Pmu& pmu) {
    for (const CpuEvent& event : events_of_pmu(pmu.name)) listing.events.push_back(entry_of(event, pmu));
}

Pmu pmu_of(const CpuEvent& event) {
    const std::vector<Pmu> pmus = known_pmus();
    const auto pmu = std::ranges::find(pmus, event.pmu, &Pmu::name);
    return pmu != pmus.end() ? *pmu : Pmu{.name = event.pmu, .is_present = true};
}

std::string hits_and_misses_caution(const Event& event, const CpuEvent& cpu_event) {
    const std::vector<UnitMask>& selected = event.masks.selected;
    if (std::ranges::none_of(selected, selects_hits) || std::ranges::none_of(selected, selects_misses))
        return "";
    std::string misses = cpu_event.name;
    std::uint64_t bits = 0;
    for (const UnitMask& mask : selected) {
        if (!selects_misses(mask)) continue;
        misses += ':' + mask.name;
        bits |= mask.bits;
    }
    return "This mask counts hits as well as misses, so it is not a count of misses. To count only the misses, use the mask " +
           format_hex(bits) + ", or " + misses + '.';
}

}  // namespace

EventListing list_events(const std::optional<std::string>& pmu) {
    EventListing listing;
    if (pmu) {
        add_events_of(listing, named_pmu(*pmu));
        return listing;
    }
    for (const GenericEvent& event : generic_events())
        listing.events.push_back(
            {event.name, "generic", event.description, {}, availability_of(Event{.code = event.code})});
    for (const std::string& name : list_pmu_events()) {
        if (const auto event = find_event(name))
            listing.events.push_back({name, "kernel", "", {}, availability_of(*event)});
    }
    for (const Pmu& present : known_pmus()) {
        if (present.is_present && present.is_core) add_events_of(listing, present);
    }
    if (const auto missing = find_missing_catalogue()) listing.notes.push_back(*missing);
    return listing;
}

EventExplanation explain_event(const std::string& spec, const std::optional<std::string>& pmu) {
    const std::size_t pmu_end = spec.find("::");
    const std::string bare = pmu_end == std::string::npos ? spec : spec.substr(pmu_end + 2);
    const std::optional<std::string> chosen = pmu_end == std::string::npos ? pmu : spec.substr(0, pmu_end);
    const std::string whole = chosen ? named_pmu(*chosen).name + "::" + bare : bare;

    const bool is_only_a_name =
        bare.find_first_of(":.") == std::string::npos && find_generic_event(whole) == nullptr;
    if (const auto named = is_only_a_name ? find_cpu_event(whole) : std::nullopt;
        named && !encode_cpu_event(whole).code)
        return {.entry = entry_of(*named, pmu_of(*named))};

    const Event event = resolve_event(whole);
    const GenericEvent* const generic = find_generic_event(event.code);
    if (event.cpu_event && generic == nullptr) {
        EventEntry entry = entry_of(*event.cpu_event, pmu_of(*event.cpu_event));
        if (entry.availability.is_known) entry.availability = availability_of(event);
        return {entry, event, hits_and_misses_caution(event, *event.cpu_event)};
    }
    if (generic == nullptr) return {{spec, "kernel", "", {}, availability_of(event)}, event};
    return {{generic->name, "generic", generic->description, {}, availability_of(event)}, event};
}

}  // namespace mpiprof
