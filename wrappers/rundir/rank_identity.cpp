#include "wrappers/rundir/rank_identity.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

/// Where a field has several names, spaces separate them.
struct LauncherVariables {
    std::string_view rank;
    std::string_view size;
    std::string_view local_rank;
    std::string_view local_size;
    std::string_view daemons;                  ///< the processes that start its ranks
    std::string_view interfaces = "pmix pmi";  ///< those that it can offer; any other is an outer launcher's
    bool is_batch_system = false;              ///< then every other launcher's ranks inherit its variables
    /// If set: gives the local size where no variable holds it as a number.
    std::optional<RankNumber> (*find_local_size)(const Environment&) = nullptr;
    /// If set: false for a process that has the variables of a rank without being one.
    bool (*is_task)(const Environment&) = nullptr;
    /// Where this is set, it signals each process by itself, also those that an inner launcher has started.
    std::string_view signals_each_process = {};
};

/// The launchers that may have started this process.
using Candidates = std::vector<LauncherVariables>;

bool is_among(std::string_view names, std::string_view name) {
    return !name.empty() && std::ranges::count(split(names, ' '), name) > 0;
}

std::optional<RankNumber> number_in(const Environment& environment, std::string_view names) {
    for (const std::string_view name : split(names, ' ')) {
        if (const auto number = parse_integer<RankNumber>(environment.get(name).value_or(""))) return number;
    }
    return std::nullopt;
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

/// A batch script, and the shell of `srun --pty`, have the variables too.
bool is_slurm_task(const Environment& environment) {
    return number_in(environment, "SLURM_STEP_NUM_TASKS") > 1U && !environment.get("SLURM_PTY_PORT");
}

// Where nothing tells them apart, the first wins. So those that usually run inside another come first.
constexpr std::array<LauncherVariables, 9> launcher_variables{{
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE", "orted orterun prte prted prterun", "pmix"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE",
     "mpispawn", "pmi"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", "hydra_pmi_proxy pmi_proxy", "pmi"},
    {"PMI_ID", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", "hydra_pmi_proxy pmi_proxy mpispawn", "pmi"},
    {.rank = "PMIX_RANK", .is_task = is_slurm_task},
    {"FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_TASK_LOCAL_ID", "", "flux-shell"},
    {"PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE", "palsd"},
    {"JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_LOCAL_RANK", "JSM_NAMESPACE_LOCAL_SIZE",
     "jsmd"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS SLURM_NTASKS", "SLURM_LOCALID", "", "slurmstepd", "pmix pmi", true,
     slurm_local_size, is_slurm_task, "SLURM_STEP_ID"},
}};

/// Keeps the candidates that fit. Where none does, it keeps all, and returns false.
template <class Fits>
bool narrow(Candidates& candidates, const Fits& fits) {
    if (std::ranges::none_of(candidates, fits)) return false;
    std::erase_if(candidates, [&](const LauncherVariables& names) { return !fits(names); });
    return true;
}

bool differ(const LauncherVariables& names, const Environment& one, const Environment& other) {
    return std::ranges::any_of(
        std::array{names.rank, names.size, names.local_rank},
        [&](std::string_view name) { return number_in(one, name) != number_in(other, name); });
}

/// The launcher is the nearest ancestor that has a daemon's name, or whose child got other rank variables
/// than it has itself. Scripts and other wrappers in between have neither.
void narrow_by_ancestors(Candidates& candidates, const Environment& environment,
                         std::span<const Ancestor> ancestors) {
    for (const Ancestor& ancestor : ancestors) {
        const bool is_daemon = narrow(candidates, [&](const LauncherVariables& names) {
            return is_among(names.daemons, ancestor.name);
        });
        const bool has_set_them = narrow(candidates, [&](const LauncherVariables& names) {
            return ancestor.environment && differ(names, environment, *ancestor.environment);
        });
        if (is_daemon || has_set_them) return;
    }
}

void fill_gaps(RankIdentity& identity, const LauncherVariables& names, const Environment& environment) {
    if (!identity.size) identity.size = number_in(environment, names.size);
    if (!identity.local_rank) identity.local_rank = number_in(environment, names.local_rank);
    if (!identity.local_size) identity.local_size = number_in(environment, names.local_size);
    if (!identity.local_size && names.find_local_size != nullptr)
        identity.local_size = names.find_local_size(environment);
}

std::vector<std::string> offered_interfaces(const LauncherVariables& names, const Environment& environment) {
    std::vector<std::string> interfaces;
    if (environment.get("PMIX_RANK")) interfaces.emplace_back("pmix");
    if (environment.get("PMI_FD") || environment.get("PMI_PORT")) interfaces.emplace_back("pmi");
    std::erase_if(interfaces, [&](const std::string& name) { return !is_among(names.interfaces, name); });
    return interfaces;
}

std::vector<std::string> clashing_variables(RankNumber rank, const Environment& environment) {
    std::vector<std::string> clashes;
    for (const LauncherVariables& names : launcher_variables) {
        if (!names.is_batch_system && number_in(environment, names.rank).value_or(rank) != rank) {
            clashes.emplace_back(names.rank);
        }
    }
    return clashes;
}

std::vector<Ancestor> own_ancestors() {
    std::vector<Ancestor> ancestors;
    for (auto process = process_status(getppid()); process; process = process_status(process->parent)) {
        ancestors.push_back({process->name, Environment::of_process(process->pid)});
    }
    return ancestors;
}

}  // namespace

RankIdentity identify_rank(const Environment& environment, std::span<const std::string> expected,
                           std::span<const Ancestor> ancestors) {
    Candidates candidates{launcher_variables.begin(), launcher_variables.end()};
    const auto rank_by = [&](const LauncherVariables& names) { return number_in(environment, names.rank); };
    if (!narrow(candidates, [&](const LauncherVariables& names) { return rank_by(names).has_value(); }))
        return {};
    narrow(candidates,
           [&](const LauncherVariables& names) { return std::ranges::count(expected, names.rank) > 0; });
    narrow_by_ancestors(candidates, environment, ancestors);

    const LauncherVariables& launcher = candidates.front();
    const RankNumber rank = rank_by(launcher).value_or(0);
    RankIdentity identity{.rank = rank,
                          .variable = std::string{launcher.rank},
                          .interfaces = offered_interfaces(launcher, environment),
                          .clashes = clashing_variables(rank, environment)};
    // One launcher may set several: Flux gives PMI_RANK, but the local rank only under its own name.
    for (const LauncherVariables& names : candidates) {
        if (rank_by(names) == rank) fill_gaps(identity, names, environment);
    }
    identity.is_one_of_several =
        identity.size > 1U && (launcher.is_task == nullptr || launcher.is_task(environment));
    identity.signals_each_process =
        std::ranges::any_of(launcher_variables, [&](const LauncherVariables& names) {
            return !names.signals_each_process.empty() && environment.get(names.signals_each_process);
        });
    return identity;
}

RankIdentity identify_own_rank(std::span<const std::string> expected) {
    return identify_rank(Environment::current(), expected, own_ancestors());
}

}  // namespace mpiprof
