// From run directories or profilers' own files to a profile with names.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "resolver/debuginfo/symbol_search.hpp"
#include "resolver/model/symbols.hpp"
#include "wrappers/message/progress.hpp"

namespace mpiprof {

class RankReading;

/// How much of the code's structure is asked for. A run directory always keeps everything.
enum class Detail {
    everything,
    functions,       ///< with their declarations; not the instructions, lines and inlined calls in them
    function_names,  ///< nor the declarations of the C library's functions
    lines,           ///< each instruction's function and line; no declarations and inlined calls
};

struct LoadRequest {
    std::vector<std::string> inputs;
    SymbolSearch search;
    unsigned jobs = 0;

    /// Where set, the dear ways to a name are spared for code that costs little on these ranks.
    std::optional<RankSelection> thrifty_on;
    Detail detail = Detail::everything;

    RankReading* shared_reading = nullptr;  ///< where other processes help

    RankReading& reading() const;
};

/// Imports and symbolizes. A run directory keeps the result, so that it outlives the binaries.
/// Throws an Error where an input cannot be read at all.
ResolvedProfile load_profile(const LoadRequest& request, Progress& progress = Progress::silent());

}  // namespace mpiprof
