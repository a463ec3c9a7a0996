// Reads the files of callgrind and cachegrind: exact self costs, and arcs from call sites to functions.
#pragma once

#include "resolver/import/recording.hpp"

namespace mpiprof {

/// What a file's first lines say of its origin. One process may leave a file for each dump and thread.
struct CallgrindOrigin {
    std::optional<std::uint32_t> pid;
    std::string command;
    std::string part;
    std::string thread;
};

CallgrindOrigin callgrind_origin(Bytes start);

}  // namespace mpiprof
