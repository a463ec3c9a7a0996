#include <fmt/format.h>

#include <unordered_map>

#include "resolver/match/pairing.hpp"

namespace mpiprof::matching {
namespace {

/// 0 for a name that has several definitions: versions of a symbol, or static functions.
std::unordered_map<std::string_view, Address> addresses_by_name(const Image& image) {
    std::unordered_map<std::string_view, Address> addresses;
    for (const Definition& definition : image.definitions) {
        if (!definition.is_global) continue;
        const auto [entry, is_new] = addresses.try_emplace(definition.name, definition.address);
        if (!is_new && entry->second != definition.address) entry->second = 0;
    }
    return addresses;
}

std::unordered_map<std::uint64_t, std::size_t> shape_counts(const Build& build) {
    std::unordered_map<std::uint64_t, std::size_t> counts;
    for (const Routine& routine : build.routines) ++counts[routine.shape];
    return counts;
}

}  // namespace

Exports find_exports(const Image& stripped, const Image& reference) {
    const auto ours = addresses_by_name(stripped);
    const auto theirs = addresses_by_name(reference);
    Exports exports;
    for (const Definition& definition : stripped.definitions) {
        if (!definition.is_global || ours.at(definition.name) == 0) continue;
        const auto other = theirs.find(definition.name);
        const bool shared = other != theirs.end() && other->second != 0;
        if (shared) exports.anchors.push_back({definition.address, other->second});
        if (definition.is_function) ++exports.functions;
        if (definition.is_function && shared) ++exports.shared_functions;
    }
    std::ranges::sort(exports.anchors);
    exports.anchors.erase(std::unique(exports.anchors.begin(), exports.anchors.end()), exports.anchors.end());
    return exports;
}

std::optional<std::string> refusal_by_names(const Exports& exports) {
    if (exports.shared_functions * 2 >= exports.functions) return std::nullopt;
    return fmt::format("another library: it has {} of the {} exported functions", exports.shared_functions,
                       exports.functions);
}

ExportTrial try_exports(const Exports& exports, const Build& stripped, const Build& reference) {
    auto our_counts = shape_counts(stripped);
    auto their_counts = shape_counts(reference);
    ExportTrial trial;
    for (const Pair& anchor : exports.anchors) {
        const Routine* ours = stripped.routine_around(anchor.stripped);
        const Routine* theirs = reference.routine_around(anchor.reference);
        if (ours == nullptr || theirs == nullptr) continue;
        ++trial.compared;
        if (ours->shape == theirs->shape) {
            ++trial.equal;
        } else if (ours->length >= significant_length && our_counts[ours->shape] == 1 &&
                   their_counts[ours->shape] == 1) {
            ++trial.misleading;
        }
    }
    return trial;
}

std::optional<std::string> ExportTrial::refusal() const {
    if (misleading * 50 > equal) {
        return fmt::format("{} of {} exported functions have the code of another function in it", misleading,
                           compared);
    }
    if (equal * 10 < compared) {
        return fmt::format(
            "built from other source or with other options: {} of {} exported functions are equal", equal,
            compared);
    }
    return std::nullopt;
}

}  // namespace mpiprof::matching
