// Open MPI's mpirun. Version 5 has another runtime, PRRTE, and so other options.
#include <algorithm>
#include <array>

#include "launcher/dialects/dialect.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

std::vector<LineVariable> open_mpi_variables(const LauncherOption& option) {
    if (Names{"x set-env unset-env prepend-env append-env"}.contains(option.name)) {
        LineVariable variable = parse_line_variable(option.values.front());
        if (option.name == "unset-env") variable.value = "";
        if (option.values.size() == 2) {
            // These name the separator too, as in --prepend-env 'PATH[:]' /opt/bin.
            variable = {variable.name.substr(0, variable.name.find('[')), option.values.back()};
        }
        return {variable};
    }
    const bool is_list = option.name.ends_with("mca") && option.values.front() == "mca_base_env_list";
    return is_list ? parse_line_variables(option.values.back(), ';') : std::vector<LineVariable>{};
}

bool is_open_mpi_5(std::string_view text) {
    constexpr std::string_view product = "(Open MPI) ";
    if (text.find("(PRRTE)") != std::string_view::npos) return true;
    if (text.find(product) == std::string_view::npos) return false;
    const std::string_view version = text.substr(text.find(product) + product.size());
    return parse_integer<int>(version.substr(0, version.find('.'))) >= 5;
}

/// Version 5 comes first in the table.
bool is_older_open_mpi(std::string_view text) {
    return std::ranges::any_of(
        std::array{"(Open MPI) ", "(OpenRTE) ", "(IBM Spectrum MPI) "},
        [text](const char* product) { return text.find(product) != std::string_view::npos; });
}

constexpr Names open_mpi_host_files{"OMPI_MCA_orte_default_hostfile PRTE_MCA_prte_default_hostfile"};

/// It exports whatever starts with OMPI_, also where -x is forbidden. OMPI_MCA_ would be put on ssh's line.
constexpr std::string_view open_mpi_key_variable = "OMPI_MPIPROF_KEY";

}  // namespace

constexpr Dialect dialects::open_mpi_4{
    .title = "Open MPI 4",
    .commands = {"mpirun mpiexec orterun"},
    .matches_version = is_older_open_mpi,
    .link_target = "orterun",
    .switches =
        {"allow-run-as-root bind-to-core bind-to-socket bycore bynode byslot continuous d debug "
         "debug-daemons debug-daemons-file debug-devel disable-recovery display-allocation "
         "display-devel-allocation display-devel-map display-diffable-map display-map display-topo "
         "do-not-launch do-not-resolve dvm enable-instant-on-support enable-recovery fwd-mpirun-port "
         "get-stack-traces index-argv-by-rank leave-session-attached merge-stderr-to-stdout nolocal "
         "nooversubscribe noprefix novm output-proctable oversubscribe pernode preload-binary q quiet "
         "report-bindings report-child-jobs-separately report-state-on-timeout s "
         "set-cwd-to-session-dir show-progress tag-output timestamp-output tv use-hwthread-cpus "
         "use-regexp v verbose xml"},
    .with_one_value = {"H N am app bind-to c cartofile cf cpu-list cpu-set cpus-per-proc cpus-per-rank "
                       "debugger default-hostfile hnp host hostfile launch-agent machinefile map-by "
                       "max-restarts max-vm-size n np npernode npersocket ompi-server output-filename path "
                       "personality ppr prefix preload-files rank-by rankfile report-events report-pid "
                       "report-uri rf stdin timeout tune wd wdir x xml-file xterm"},
    .with_two_values = {"mca gmca"},
    .rank_counts = {"c n np"},
    .hosts = {"H default-hostfile hnp host hostfile machinefile nolocal rankfile rf"},
    .only_for_job =
        {"merge-stderr-to-stdout output-filename stdin tag-output timeout timestamp-output xml xml-file xterm"},
    .program_files = {"app"},
    .program_copies = {"preload-binary s"},
    .directories = {"wd wdir"},
    .search_paths = {"path"},
    .rank_variables = {"OMPI_COMM_WORLD_RANK"},
    .host_file_variables = open_mpi_host_files,
    .key_variable = open_mpi_key_variable,
    .open_mpi_version = 4,
    .read_option = read_tabled_option,
    .variables = open_mpi_variables,
    .advice = {.binding = "--map-by slot:PE={} --bind-to core"}};

// --display-topo is in no table: it takes a value under mpirun, and none under prterun.
constexpr Dialect dialects::open_mpi_5{
    .title = "Open MPI 5",
    .commands = {"mpirun mpiexec prterun"},
    .matches_version = is_open_mpi_5,
    .switches =
        {"allow-run-as-root bind-to-core bind-to-socket bycore bynode byslot continuous debug "
         "debug-daemons debug-daemons-file disable-recovery display-allocation display-comm "
         "display-comm-finalize display-devel-allocation display-devel-map display-map "
         "do-not-launch enable-recovery fwd-environment get-stack-traces hetero-nodes "
         "leave-session-attached merge-stderr-to-stdout no-aggregate-help no-app-prefix nolocal "
         "nooversubscribe noprefix output-proctable oversubscribe parsable parseable pernode "
         "preload-binary q quiet report-bindings report-child-jobs-separately report-state-on-timeout s "
         "set-cwd-to-session-dir set-sid show-progress soft stop-in-app stop-in-init stop-on-exec "
         "system-server tag-output timestamp-output use-hwthread-cpus v verbose xml"},
    .with_one_value =
        {"H N add-host add-hostfile am amca app app-pmix-prefix arch bind-to bindto c cpu-list cpu-set "
         "cpus-per-proc cpus-per-rank default-hostfile display dvm file forward-signals gpu-support host "
         "hostfile initial-errhandler keepalive launch-agent machinefile map-by mapby max-restarts "
         "max-vm-size memory-alloc-kinds n np npernode npersocket output output-directory output-filename "
         "path personality pmix-prefix ppr prefix preload-files pset rank-by rankby rankfile report-pid "
         "report-uri rtos runtime-options set-env spawn-timeout stdin stream-buffering timeout tmpdir tune "
         "unset-env wd wdir with-ft x xterm"},
    .with_two_values = {"append-env gmca gomca gpmixmca mca omca pmixmca prepend-env prtemca"},
    .rank_counts = {"c n np"},
    .hosts = {"H add-host add-hostfile default-hostfile dvm host hostfile machinefile nolocal rankfile"},
    .only_for_job =
        {"merge-stderr-to-stdout output output-directory output-filename output-proctable stdin tag-output "
         "timeout timestamp-output xml xterm"},
    .program_files = {"app"},
    .program_copies = {"preload-binary s"},
    .directories = {"wd wdir"},
    .search_paths = {"path"},
    .rank_variables = {"OMPI_COMM_WORLD_RANK"},
    .host_file_variables = open_mpi_host_files,
    .key_variable = open_mpi_key_variable,
    .open_mpi_version = 5,
    .read_option = read_tabled_option,
    .variables = open_mpi_variables,
    .advice = {.binding = "--map-by slot:PE={} --bind-to core"}};

}  // namespace mpiprof
