// This folder turns the names that --event takes into codes for this host (this file), and counts those
// events (counter.hpp). A name may be perf's, the kernel's, OProfile's or libpfm4's (cpu_catalogue.hpp).
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "wrappers/counters/cpu_catalogue.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/rundir/counter_code.hpp"

namespace mpiprof {

// The syntax of --event: lists with groups in braces, and OProfile's NAME:count:unitmask:kernel:user.

/// A list cut into events and single commas and braces. Joined, the pieces are the list again.
std::vector<std::string_view> event_list_pieces(std::string_view list);

struct ListedEvent {
    std::string spec;
    int group = 0;  ///< the same number for those in one pair of braces; 0 outside any
};

/// Each event once, in order. Throws a usage Error for an empty name or a stray brace.
std::vector<ListedEvent> parse_event_lists(std::span<const std::string> lists);

struct OprofileSpec {
    std::string name;
    std::uint64_t count = 0;  ///< events between two samples
    std::string unit_mask;    ///< a number or a name; may be empty
    bool kernel = true;
    bool user = true;
};

/// Nothing unless the second field is a decimal number. Throws a usage Error for wrong further fields.
std::optional<OprofileSpec> parse_oprofile_spec(std::string_view spec);

/// "271" or "0x10f"
std::optional<std::uint64_t> parse_event_number(std::string_view text);

// What the bits of a unit mask select.

struct MaskMeaning {
    std::vector<UnitMask> selected;
    std::uint64_t unknown_bits = 0;
};

/// The mask that has exactly these bits; else all whose bits are among them.
MaskMeaning decode_unit_mask(std::span<const UnitMask> masks, std::uint64_t bits);

/// Those that are named between the colons of an encoding's text, also by number.
MaskMeaning masks_named_in(std::span<const UnitMask> masks, std::string_view text);

/// Whether, by its name, a mask selects only hits, or only misses.
bool selects_hits(const UnitMask& mask);
bool selects_misses(const UnitMask& mask);

// From an event's name, in any of the spellings that --event takes, to its code on this host.

struct Event {
    std::string name;  ///< as the user wrote it
    CounterCode code;
    std::optional<std::uint64_t> period;  ///< OProfile's count
    std::optional<CpuEvent> cpu_event;    ///< where libpfm4 gave the code
    MaskMeaning masks;
};

/// Nothing for an unknown name. Throws an Error for a known one with a wrong mask or modifier.
std::optional<Event> find_event(std::string_view spec);

/// Throws an Error with the nearest names instead.
Event resolve_event(std::string_view spec);

// What to say of a name that is no event here.

/// A few of the candidates, the most alike first. Case and punctuation do not matter.
std::vector<std::string> nearest_names(std::string_view name, std::span<const std::string> candidates);

/// With the nearest names of this host, or of the PMU that `spec` names in front of "::".
Problem unknown_event(std::string_view spec);

// perf's names for the events that the kernel offers on any CPU.

struct GenericEvent {
    std::string name;
    std::string alias;  ///< may be empty
    std::string description;
    CounterCode code;
    CountSource stand_in = CountSource::none;
    bool happens_in_kernel = false;  ///< a counter of user mode alone would always read 0
};

std::span<const GenericEvent> generic_events();
std::vector<std::string> generic_event_names();

/// Null where there is none. The second looks at the type and configuration only.
const GenericEvent* find_generic_event(std::string_view name);
const GenericEvent* find_generic_event(const CounterCode& code);

/// For a generic event's name, or a raw code such as r01c2.
std::optional<CounterCode> generic_or_raw_code(std::string_view name);

/// Whether it takes none of the CPU's few counters.
bool is_software_event(const CounterCode& code);

/// Whether it counts nanoseconds, in user and kernel mode alike.
bool is_clock_event(const CounterCode& code);

// The events that this kernel describes under /sys: those of its PMUs, and tracepoints.

inline constexpr const char* pmu_devices = "/sys/bus/event_source/devices";

/// `terms` is the text between the slashes of msr/tsc/ or cpu/event=0x3c,umask=1/.
/// Nothing where the PMU or a term is unknown, or a value does not fit.
std::optional<CounterCode> encode_pmu_event(const std::filesystem::path& pmu, std::string_view terms);

/// Each as PMU/NAME/, sorted.
std::vector<std::string> list_pmu_events();

/// Nothing where there is none, or the user may not see it.
std::optional<CounterCode> find_tracepoint(std::string_view system, std::string_view name);

/// False in most virtual machines.
bool has_hardware_counters();

}  // namespace mpiprof
