// Adds functions and lines to the backtraces in a job's output.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "resolver/symbols/module_store.hpp"

namespace mpiprof {

struct RewrittenLog {
    std::string text;  ///< every byte of the log, with names behind the frames
    std::vector<Problem> warnings;
};

/// A log holds no build-ids. A file is refused if it is younger than `written_ns`, or contradicts a frame.
RewrittenLog rewrite_backtraces(std::string_view log, std::optional<std::int64_t> written_ns,
                                ModuleStore& modules);

}  // namespace mpiprof
