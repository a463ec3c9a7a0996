#include "wrappers/counters/event.hpp"

#include <algorithm>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

/// What comes before the first of `separators`, and what follows it.
std::pair<std::string_view, std::string_view> cut_at(std::string_view text, std::string_view separators) {
    const std::size_t place = text.find_first_of(separators);
    return {text.substr(0, place), place == nowhere ? "" : text.substr(place + 1)};
}

CounterCode with_modes(CounterCode code, std::string_view modes, std::string_view spec) {
    if (modes.find_first_not_of("uk") != nowhere) {
        throw Error{{.what = "cannot count " + shell_quote(spec) + ": " + shell_quote(modes) + " is no mode",
                     .remedy = "end it in u for user mode, in k for the kernel, or in neither for both"}};
    }
    code.exclude_user = !modes.empty() && modes.find('u') == nowhere;
    code.exclude_kernel = !modes.empty() && modes.find('k') == nowhere;
    return code;
}

/// cycles:u, r01c2, msr/tsc/ and sched:sched_switch need no libpfm4.
std::optional<CounterCode> kernel_code(std::string_view spec) {
    const auto [head, rest] = cut_at(spec, ":/");
    const bool has_terms = spec.substr(head.size()).starts_with('/');
    if (const auto code = has_terms ? std::nullopt : generic_or_raw_code(head))
        return with_modes(*code, rest, spec);
    const auto [middle, modes] = cut_at(rest, has_terms ? "/" : ":");
    const auto code = has_terms ? encode_pmu_event(std::filesystem::path{pmu_devices} / head, middle)
                                : find_tracepoint(head, middle);
    return code ? std::optional{with_modes(*code, modes, spec)} : std::nullopt;
}

Error wrong_masks(std::string_view spec, const CpuEvent& event, const std::string& reason) {
    std::vector<std::string> masks;
    for (const UnitMask& mask : event.masks) masks.push_back(mask.name + " (" + format_hex(mask.bits) + ')');
    return Error{
        {.what = "cannot count " + shell_quote(spec) + ": " + reason,
         .cause = "on " + event.pmu + ", " + event.name +
                  (masks.empty() ? " has no unit masks" : " has the unit masks " + join(masks, ", ")),
         .remedy = "see what they count: mpiprof events --pmu=" + event.pmu + ' ' + event.name}};
}

/// libpfm4 takes a number for the masks of some CPUs only, and names for all.
std::string with_named_masks(std::string_view spec, const CpuEvent& event, const OprofileSpec& oprofile) {
    const auto bits = parse_event_number(oprofile.unit_mask);
    if (oprofile.unit_mask.empty()) return oprofile.name;
    if (!bits) return oprofile.name + ':' + oprofile.unit_mask;
    const MaskMeaning meaning = decode_unit_mask(event.masks, *bits);
    if (meaning.unknown_bits != 0)
        throw wrong_masks(
            spec, event,
            "the bits " + format_hex(meaning.unknown_bits) + " of its unit mask are not defined");
    std::string numbered = oprofile.name + ':' + format_hex(*bits);
    if (meaning.selected.size() > 1 && encode_cpu_event(numbered).code) return numbered;
    std::string named = oprofile.name;
    for (const UnitMask& mask : meaning.selected) named += ':' + mask.name;
    return named;
}

std::optional<Event> find_in_catalogue(std::string_view spec, const std::optional<OprofileSpec>& oprofile) {
    const std::size_t name_start = spec.find("::") == nowhere ? 0 : spec.find("::") + 2;
    const auto cpu_event = find_cpu_event(std::string{spec.substr(0, spec.find_first_of(":.", name_start))});
    if (!cpu_event) return std::nullopt;
    const CpuEncoding encoding =
        encode_cpu_event(oprofile ? with_named_masks(spec, *cpu_event, *oprofile) : std::string{spec});
    if (!encoding.code) throw wrong_masks(spec, *cpu_event, encoding.text);
    return Event{.name = std::string{spec},
                 .code = *encoding.code,
                 .cpu_event = cpu_event,
                 .masks = masks_named_in(cpu_event->masks, encoding.text)};
}

bool mask_mentions(const UnitMask& mask, std::string_view word) {
    return mask.name.find(word) != std::string::npos;
}

}  // namespace

std::optional<Event> find_event(std::string_view spec) {
    const std::optional<OprofileSpec> oprofile = parse_oprofile_spec(spec);
    const auto code = oprofile ? generic_or_raw_code(oprofile->name) : kernel_code(spec);
    if (code && oprofile && !oprofile->unit_mask.empty() && parse_event_number(oprofile->unit_mask) != 0U) {
        throw Error{{.what = oprofile->name + " has no unit masks",
                     .remedy = "give 0 for the mask, or leave it out"}};
    }
    std::optional<Event> event = code ? Event{std::string{spec}, *code} : find_in_catalogue(spec, oprofile);
    if (event && oprofile) {
        event->period = oprofile->count;
        event->code.exclude_kernel = !oprofile->kernel;
        event->code.exclude_user = !oprofile->user;
    }
    return event;
}

Event resolve_event(std::string_view spec) {
    if (std::optional<Event> event = find_event(spec)) return std::move(*event);
    throw Error{unknown_event(spec)};
}

MaskMeaning decode_unit_mask(std::span<const UnitMask> masks, std::uint64_t bits) {
    const auto exact = std::ranges::find(masks, bits, &UnitMask::bits);
    if (exact != masks.end()) return {{*exact}};
    MaskMeaning meaning{.unknown_bits = bits};
    for (const UnitMask& mask : masks) {
        if (mask.bits == 0 || (mask.bits & ~bits) != 0) continue;
        meaning.selected.push_back(mask);
        meaning.unknown_bits &= ~mask.bits;
    }
    return meaning;
}

MaskMeaning masks_named_in(std::span<const UnitMask> masks, std::string_view text) {
    MaskMeaning meaning;
    for (const std::string_view field : split(text, ':')) {
        if (const auto bits = parse_event_number(field)) return decode_unit_mask(masks, *bits);
        const auto named = std::ranges::find(masks, field, &UnitMask::name);
        if (named != masks.end()) meaning.selected.push_back(*named);
    }
    return meaning;
}

bool selects_hits(const UnitMask& mask) {
    return mask_mentions(mask, "HIT") && !mask_mentions(mask, "MISS");
}

bool selects_misses(const UnitMask& mask) {
    return mask_mentions(mask, "MISS") && !mask_mentions(mask, "HIT");
}

}  // namespace mpiprof
