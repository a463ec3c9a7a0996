#include "resolver/symbols/label_check.hpp"

namespace mpiprof {
namespace {

/// Behind a page of code that never ran, another function is likelier than the same one.
constexpr std::uint64_t widest_gap_in_function = 4096;

std::string_view without_recursion_level(std::string_view name) {
    const std::size_t last = name.find_last_not_of("0123456789");
    const bool has_level = last != std::string_view::npos && last + 1 < name.size() && name[last] == '\'';
    return has_level ? name.substr(0, last) : name;
}

}  // namespace

std::string_view labelled_function(const Label& label) {
    return without_recursion_level(label.function);
}

LabelCheck::LabelCheck(const ModuleEvidence& evidence) {
    for (const KnownEntry& entry : evidence.entries) {
        const std::string_view name = without_recursion_level(entry.name);
        std::string_view& known = entries_[entry.address];
        if (known.empty()) known = name;
        placed_.insert(name);
    }
}

LabelCheck::Verdict LabelCheck::judge(ElfAddress address, const Label& label,
                                      std::optional<AddressRange> outline) {
    const std::string_view function = labelled_function(label);
    const auto after = entries_.upper_bound(address);
    const ElfAddress nearest_entry = after == entries_.begin() ? ElfAddress{} : std::prev(after)->first;
    // With a line, valgrind had debug information, and so a symbol for every function.
    const bool has_line = label.line != 0 && !function.empty();

    const auto [found, is_first] = stretches_.try_emplace(function);
    Stretch& stretch = found->second;
    const bool is_near = has_line || value(address) - value(stretch.last) <= widest_gap_in_function;
    const bool continues =
        !is_first && (outline ? outline->contains(stretch.last) : is_near && nearest_entry <= stretch.last);
    if (!continues) {
        const ElfAddress start = outline ? outline->begin : address;
        stretch.verdict = {may_begin(function, start) || has_line, start};
    }
    stretch.last = address;
    return stretch.verdict;
}

bool LabelCheck::may_begin(std::string_view function, ElfAddress start) {
    if (function.empty()) return false;
    if (const auto entry = entries_.find(start); entry != entries_.end()) return entry->second == function;
    return placed_.insert(function).second;
}

}  // namespace mpiprof
