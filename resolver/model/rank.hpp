// What is known of a rank beside its costs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "resolver/model/costs.hpp"
#include "resolver/model/fate.hpp"
#include "wrappers/message/ranges.hpp"

namespace mpiprof {

enum class RankData {
    complete,
    partial,
    missing,
    skipped,  ///< left out by --ranks when the job ran
};

/// The wall time of one MPI function as called from one place.
struct MpiTiming {
    std::string function;  ///< "MPI_Barrier"
    LocationId call_site;  ///< may be none
    std::uint64_t calls = 0;
    std::int64_t wall_ns = 0;
};

struct Rank {
    RankNumber number = 0;
    /// For a child of MPI_Comm_spawn. Those are numbered after the ranks of MPI_COMM_WORLD.
    std::optional<RankNumber> spawned_by;
    std::string host;               ///< empty where not known
    std::string cpu_model;          ///< only for telling two kinds apart; empty where not known
    std::uint32_t vector_bits = 0;  ///< of that CPU; 0 where not known
    RankData data = RankData::complete;
    std::optional<int> exit_code;
    std::optional<int> signal;
    std::optional<std::int64_t> wall_ns;
    std::optional<std::int64_t> cpu_ns;
    std::uint64_t lost_samples = 0;
    std::vector<MpiTiming> mpi_timings;  ///< empty where calls were not timed
    Fate fate;
};

}  // namespace mpiprof
