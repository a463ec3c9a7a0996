// The findings about main threads that spend their time on files, or are blocked.
#pragma once

#include "resolver/analysis/analysis.hpp"

namespace mpiprof {

bool uses_mpi_io(const Summary& summary);

/// The rank's time in the calls of MPI-IO, as far as its own waits for files and its bytes can explain that.
/// In a collective call, the rest is waiting for other ranks.
std::int64_t mpi_io_ns(const Rank& rank);

/// A program that prints numbers into a buffer and writes that spends its time computing, but on I/O.
std::optional<Finding> find_text_conversion(const Analysis& analysis);

/// Of the kind `io`, at most one each for MPI-IO, for text, and for all else; and one of the kind `blocked`.
std::vector<Finding> find_io_and_blocking(const Analysis& analysis);

}  // namespace mpiprof
