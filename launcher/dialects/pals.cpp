// The mpiexec of HPE Cray's Parallel Application Launch Service, whose options follow Hydra's.
#include "launcher/dialects/dialect.hpp"

namespace mpiprof {

constexpr Dialect dialects::pals{
    .title = "Cray PALS",
    .matches_version =
        [](std::string_view text) { return text.find("mpiexec version ") != std::string_view::npos; },
    .switches = {"abort-on-failure envall envnone exclusive genvall genvnone l label line-buffer "
                 "no-abort-on-failure no-label no-line-buffer no-sstartup no-transfer no-vni shared "
                 "single-node-vni sstartup transfer v verbose"},
    .with_one_value =
        {"arch configfile cpu-bind d depth e env envlist exclude-tasks f file genv genvlist gpu-bind host "
         "hostfile hostlist hosts include-tasks mem-bind n np o path pmi ppn procinfo-file rlimits soft "
         "umask wdir"},
    .rank_counts = {"n np"},
    .only_for_job = {"e l label o procinfo-file"},
    .program_files = {"configfile"},
    .directories = {"wdir"},
    .search_paths = {"path"},
    .rank_variables = {"PALS_RANKID"},
    .finds_hosts_itself = true,
    .read_option = read_hydra_option,
    .variables = hydra_variables,
    .advice = {.binding = "--depth={} --cpu-bind=depth"}};

}  // namespace mpiprof
