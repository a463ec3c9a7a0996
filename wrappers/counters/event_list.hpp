// The syntax of --event: lists with groups in braces, and OProfile's NAME:count:unitmask:kernel:user.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mpiprof {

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

}  // namespace mpiprof
