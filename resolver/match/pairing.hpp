// Decides which function of the reference each function of the stripped build is, or that it cannot be told.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "resolver/match/image.hpp"

namespace mpiprof::matching {

/// Something in the stripped build, and what may be the same thing in the reference.
struct Pair {
    Address stripped = 0;
    Address reference = 0;

    auto operator<=>(const Pair&) const = default;
};

/// The exported symbols are known in both builds, so the match starts from them and is measured by them.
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

struct MatchedRoutine {
    const Routine* stripped;
    const Routine* reference;
    bool is_twin;  ///< false for one of several equal functions that all have this name
};

/// By address in the stripped build. Includes the exported functions whose code is equal.
std::vector<MatchedRoutine> pair_routines(const Build& stripped, const Build& reference,
                                          const Exports& exports);

}  // namespace mpiprof::matching
