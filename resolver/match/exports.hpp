// The exported symbols: known in both builds, so they anchor the match and measure it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "resolver/match/routines.hpp"

namespace mpiprof::matching {

/// Something in the stripped build, and what may be the same thing in the reference.
struct Pair {
    Address stripped = 0;
    Address reference = 0;

    auto operator<=>(const Pair&) const = default;
};

struct Exports {
    std::vector<Pair> anchors;  ///< the functions and data that have one name in both; sorted
    std::size_t functions = 0;  ///< that the stripped file exports
    std::size_t shared_functions = 0;
};

Exports find_exports(const Image& stripped, const Image& reference);

/// Why the reference is another library, if it is. This needs no instruction decoded.
std::optional<std::string> refusal_by_names(const Exports& exports);

/// How matching by shape does on the exported functions, where the right answer is known.
struct ExportTrial {
    std::size_t compared = 0;
    std::size_t equal = 0;
    std::size_t misleading = 0;  ///< their shape would have led to one other function

    std::optional<std::string> refusal() const;
};

ExportTrial try_exports(const Exports& exports, const Build& stripped, const Build& reference);

}  // namespace mpiprof::matching
