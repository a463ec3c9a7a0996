#include "wrappers/tools/sample_parts.hpp"

#include <algorithm>
#include <utility>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/gperftools_part.hpp"

namespace mpiprof {
namespace {

/// A slow thread's sample may arrive after the next mappings have.
constexpr std::size_t kept_states = 4;

void append_words(std::string& file, const std::vector<std::uint64_t>& words) {
    file.append(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(std::uint64_t));
}

}  // namespace

void SampleParts::add_mappings(std::uint64_t loader_changes, std::string_view maps) {
    Mappings code;
    // "55d0c8a01000-55d0c8a02000 r-xp 00001000 fe:01 1234    /home/me/a.out"
    for (const std::string_view line : split(maps.substr(0, maps.rfind('\n') + 1), '\n')) {
        const std::vector<std::string_view> fields = split(line, ' ');
        const std::vector<std::string_view> range = split(fields[0], '-');
        if (fields.size() < 2 || range.size() != 2 || fields[1].find('x') == std::string_view::npos) continue;
        const auto begin = parse_integer<std::uint64_t>(range[0], 16);
        const auto end = parse_integer<std::uint64_t>(range[1], 16);
        if (begin && end && *begin < *end) code[*begin] = {*end, std::string{line}};
    }
    // The first list for a state holds: a later one may have been read while a library was going.
    fill_gaps(state(loader_changes).mappings, code);
    if (!code.empty()) latest_ = std::move(code);
}

bool SampleParts::add_sample(std::uint64_t loader_changes, const Stack& stack, std::uint64_t count) {
    Part& samples = state(loader_changes);
    if ((samples.counts[stack] += count) == count)
        pending_bytes_ += (2 + stack.size()) * sizeof(std::uint64_t);
    return stack.empty() || find_overlap(samples.mappings, stack.front(), stack.front() + 1) != nullptr;
}

std::vector<std::string> SampleParts::take_files(std::int64_t period_ns) {
    for (auto& [loader_changes, samples] : states_) move_to_parts(loader_changes, samples);
    std::vector<std::string> files;
    for (Part& part : std::exchange(parts_, {})) files.push_back(format(std::move(part), period_ns));
    pending_bytes_ = 0;
    return files;
}

const SampleParts::Mappings::value_type* SampleParts::find_overlap(const Mappings& mappings,
                                                                   std::uint64_t begin, std::uint64_t end) {
    auto before_end = mappings.lower_bound(end);
    return before_end != mappings.begin() && (--before_end)->second.end > begin ? &*before_end : nullptr;
}

void SampleParts::fill_gaps(Mappings& mappings, const Mappings& others) {
    for (const auto& [begin, mapping] : others) {
        if (find_overlap(mappings, begin, mapping.end) == nullptr) mappings.emplace(begin, mapping);
    }
}

SampleParts::Part& SampleParts::state(std::uint64_t loader_changes) {
    if (states_.size() == kept_states && !states_.contains(loader_changes)) {
        move_to_parts(states_.begin()->first, states_.begin()->second);
        states_.erase(states_.begin());
    }
    return states_[loader_changes];
}

void SampleParts::move_to_parts(std::uint64_t loader_changes, Part& samples) {
    if (samples.counts.empty()) return;
    const bool is_certain = loader_changes != 0 && !samples.mappings.empty();
    Mappings used;
    for (const auto& [stack, count] : samples.counts) {
        for (const std::uint64_t address : stack) {
            if (const auto* mapping = find_overlap(samples.mappings, address, address + 1))
                used.insert(*mapping);
        }
    }
    const auto agrees = [&](const Part& part) {
        return part.is_certain == is_certain && std::ranges::all_of(used, [&](const auto& mapping) {
                   const auto* const other = find_overlap(part.mappings, mapping.first, mapping.second.end);
                   return other == nullptr || *other == mapping;
               });
    };
    auto part = std::ranges::find_if(parts_, agrees);
    if (part == parts_.end()) part = parts_.insert(part, {.is_certain = is_certain});
    part->mappings.merge(used);
    for (const auto& [stack, count] : std::exchange(samples.counts, {})) part->counts[stack] += count;
}

std::string SampleParts::format(Part part, std::int64_t period_ns) const {
    std::string file;
    append_words(file, {0, 3, 0, static_cast<std::uint64_t>(period_ns / 1000), 0});
    for (const auto& [stack, count] : part.counts) {
        append_words(file, {count, stack.size()});
        append_words(file, stack);
    }
    append_words(file, {0, 1, 0});
    file += marked_cuts_line;
    fill_gaps(part.mappings, latest_);  // viewers and readers know a process by its program's mapping
    for (const auto& [begin, mapping] : part.mappings) file += mapping.line + '\n';
    if (part.is_certain) file += no_unloads_line;
    return file;
}

}  // namespace mpiprof
