// Which rank a process is, as the variables of the launcher that started it tell.
//
// Launchers nest, and a rank inherits the variables of the outer ones. In a Slurm job, Hydra starts one proxy
// a node with srun, and all ranks of that node get the proxy's PMIX_RANK and SLURM_PROCID beside their
// PMI_RANK.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "wrappers/message/ranges.hpp"
#include "wrappers/rundir/environment.hpp"

namespace mpiprof {

struct RankIdentity {
    RankNumber rank = 0;
    std::optional<RankNumber> size;
    std::optional<RankNumber> local_rank;  ///< among the ranks of this host
    std::optional<RankNumber> local_size;
    std::string variable;                 ///< the one that gave the rank; empty where none did
    std::vector<std::string> interfaces;  ///< see RankStart
    std::vector<std::string> clashes;     ///< variables that MPI libraries read, and that name another rank
    bool is_one_of_several = false;       ///< false in a batch script, although `size` is set there
    bool signals_each_process = false;    ///< a batch system around it does, and not only the first
};

struct Ancestor {
    std::string name;
    std::optional<Environment> environment;  ///< nothing for another user's process
};

/// `expected` are the rank variables of the launcher, where it is known. `ancestors` start with the parent.
/// The result is rank 0 of an unknown number where no launcher has left its variables.
RankIdentity identify_rank(const Environment& environment, std::span<const std::string> expected,
                           std::span<const Ancestor> ancestors);

/// The same for this process.
RankIdentity identify_own_rank(std::span<const std::string> expected = {});

}  // namespace mpiprof
