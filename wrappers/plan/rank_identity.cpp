#include "wrappers/plan/rank_identity.hpp"

#include <array>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

struct LauncherVariables {
    std::string_view rank;
    std::string_view size;
    std::string_view local_rank;
    std::string_view local_size;
};

// Innermost launcher first. Slurm is last: under sbatch with mpirun, SLURM_PROCID is 0 on every rank.
constexpr std::array<LauncherVariables, 9> launcher_variables{{
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"},
    {"PMIX_RANK"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    {"PMI_ID", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    {"FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_TASK_LOCAL_ID"},
    {"PALS_RANKID", "", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"},
    {"JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_LOCAL_RANK", "JSM_NAMESPACE_LOCAL_SIZE"},
    {"SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID"},
}};

std::optional<RankNumber> number_in(const Environment& environment, std::string_view name) {
    return parse_integer<RankNumber>(environment.get(name).value_or(""));
}

/// Slurm lists the counts of all nodes, as in "4(x3),2".
std::optional<RankNumber> slurm_local_size(const Environment& environment) {
    const std::string counts = environment.get("SLURM_STEP_TASKS_PER_NODE").value_or("");
    RankNumber node = number_in(environment, "SLURM_NODEID").value_or(0);
    for (std::string_view group : split(counts, ',')) {
        RankNumber repeats = 1;
        if (const std::size_t open = group.find("(x"); open != std::string_view::npos) {
            repeats = parse_integer<RankNumber>(group.substr(open + 2, group.size() - open - 3)).value_or(1);
            group = group.substr(0, open);
        }
        if (node < repeats) return parse_integer<RankNumber>(group);
        node -= repeats;
    }
    return std::nullopt;
}

std::vector<std::string> offered_interfaces(const Environment& environment) {
    std::vector<std::string> interfaces;
    if (environment.get("PMIX_RANK")) interfaces.emplace_back("pmix");
    if (environment.get("PMI_FD") || environment.get("PMI_PORT")) interfaces.emplace_back("pmi");
    return interfaces;
}

}  // namespace

RankIdentity identify_rank(const Environment& environment) {
    RankIdentity identity{.interfaces = offered_interfaces(environment)};
    for (const LauncherVariables& names : launcher_variables) {
        const std::optional<RankNumber> rank = number_in(environment, names.rank);
        if (!rank) continue;
        if (identity.variable.empty()) {
            identity.rank = *rank;
            identity.variable = names.rank;
        }
        // A later set that agrees on the rank fills the gaps: srun gives PMIX_RANK, but the size as Slurm's.
        if (*rank != identity.rank) continue;
        if (!identity.size) identity.size = number_in(environment, names.size);
        if (!identity.local_rank) identity.local_rank = number_in(environment, names.local_rank);
        if (!identity.local_size) identity.local_size = number_in(environment, names.local_size);
        if (!identity.local_size && names.rank == "SLURM_PROCID") {
            identity.local_size = slurm_local_size(environment);
        }
    }
    return identity;
}

}  // namespace mpiprof
