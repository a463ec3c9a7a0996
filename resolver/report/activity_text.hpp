// The opening of a text report: computing against MPI, rank by rank, and the MPI calls.
#pragma once

#include <string>

#include "resolver/report/report.hpp"

namespace mpiprof {

/// The shares of the whole job, the ranks where they differ, and the imbalance in words.
std::string activity_overview(const Report& report);

/// Two of its lines, which the page has too. Each is empty where it does not apply.
std::string describe_untimed_calls(const Report& report);
std::string describe_spawned_ranks(const Report& report);

/// A row for every rank.
std::string rank_table(const Report& report);

std::string mpi_call_table(const Report& report);

}  // namespace mpiprof
