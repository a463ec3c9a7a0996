// Hydra: the mpiexec of MPICH and MVAPICH, and Intel MPI's, which descends from it.
#include "launcher/dialects/dialect.hpp"

namespace mpiprof {
namespace {

bool sets_variable(const LauncherOption& option) {
    return option.name == "env" || option.name == "genv";
}

bool lists_variables(const LauncherOption& option) {
    return option.name == "envlist" || option.name == "genvlist";
}

void let_through_hydra(LauncherOption& option, const std::string& variable) {
    if (lists_variables(option)) option.words.back() += ',' + variable;
    if (option.name == "envnone") option.words = {"-envlist", variable};
    if (option.name == "genvnone") option.words = {"-genvlist", variable};
}

/// Intel's -trace and -check_mpi may be followed by the library to preload.
std::optional<LauncherOption> read_intel_option(const Dialect& self, Arguments words) {
    auto option = read_hydra_option(self, words);
    if (option && Names{"check check-mpi check_mpi trace"}.contains(option->name) && words.size() > 1 &&
        words[1].find(".so") != std::string::npos) {
        option->words.push_back(words[1]);
    }
    return option;
}

}  // namespace

constexpr Dialect dialects::hydra{
    .title = "Hydra (MPICH)",
    .matches_version = [](std::string_view text) { return text.find("HYDRA") != std::string_view::npos; },
    .switches =
        {"dac debug disable-auto-cleanup disable-hostname-propagation disable-x enable-auto-cleanup "
         "enable-hostname-propagation enable-x envall envnone genvall genvnone hybrid-hosts l pmi-port "
         "prepend-rank print-all-exitcodes profile report-bindings skip-launch-node v verbose"},
    .with_one_value =
        {"bind-to binding bootstrap bootstrap-exec configfile demux env envlist errfile errfile-pattern f "
         "g genv genvlist gpu-subdevs-per-proc gpus-per-proc host hostfile hostlist hosts iface launcher "
         "launcher-exec localhost machine machinefile machinelist machines map-by membind "
         "memory-alloc-kinds n nameserver np order-nodes outfile outfile-pattern output-from ppn "
         "prepend-pattern rankmap rmk topolib usize wdir"},
    .rank_counts = {"n np"},
    .hosts = {"f host hostfile hostlist hosts machine machinefile machinelist machines"},
    .only_for_job =
        {"errfile errfile-pattern l outfile outfile-pattern output-from prepend-pattern prepend-rank"},
    .program_files = {"configfile"},
    .directories = {"wdir"},
    .rank_variables = {"PMI_RANK PMI_ID"},
    .host_file_variables = {"HYDRA_HOST_FILE"},
    .read_option = read_hydra_option,
    .variables = hydra_variables,
    .let_through = let_through_hydra,
    .advice = {.binding = "-bind-to core:{}"}};

constexpr Dialect dialects::intel_hydra{
    .title = "Hydra (Intel MPI)",
    .matches_version =
        [](std::string_view text) { return text.find("Intel(R) MPI") != std::string_view::npos; },
    .switches =
        {"aps check check-mpi check_mpi cleanup dac debug disable-auto-cleanup "
         "disable-hostname-propagation disable-x enable-auto-cleanup enable-hostname-propagation enable-x "
         "envall envnone gdb gdb-ia genvall genvnone idb ilp64 l mps noconf nolocal ordered-output "
         "pmi-aggregate pmi-noaggregate prefork prepend-rank prepend-timestamp print-all-exitcodes "
         "print-rank-map profile prot rr silent-abort trace trace-collectives trace-imbalance trace-pt2pt "
         "trace_imbalance tv v v6 verbose"},
    .with_one_value =
        {"bind-to binding bootstrap bootstrap-exec bootstrap-exec-args configfile cpu-bind demux env "
         "envexcl envlist errfile errfile-pattern f gdb-args gdba genv genvexcl genvlist gpath grr gtool "
         "gtoolfile gwdir host hostfile hostlist hosts hosts-group iface launcher launcher-exec localhost "
         "machine machinefile machinelist machines map-by membind n nameserver np outfile outfile-pattern "
         "path perhost pmi-connect ppn prepend-pattern r rmk rsh s tmpdir tree-width tune tva "
         "use-app-topology usize wdir"},
    .rank_counts = {"n np"},
    .hosts = {"f host hostfile hostlist hosts hosts-group machine machinefile machinelist machines"},
    .only_for_job =
        {"aps check check-mpi check_mpi errfile errfile-pattern gdb gdb-args gdb-ia gtool gtoolfile l mps "
         "outfile outfile-pattern prepend-pattern prepend-rank prepend-timestamp print-rank-map s trace "
         "trace-collectives trace-imbalance trace-pt2pt trace_imbalance tv"},
    .program_files = {"configfile"},
    .directories = {"gwdir wdir"},
    .search_paths = {"gpath path"},
    .rank_variables = {"PMI_RANK PMI_ID"},
    .host_file_variables = {"HYDRA_HOST_FILE I_MPI_HYDRA_HOST_FILE"},
    .read_option = read_intel_option,
    .variables = hydra_variables,
    .let_through = let_through_hydra,
    .advice = {.binding = "-genv I_MPI_PIN_DOMAIN {}"}};

std::optional<LauncherOption> read_hydra_option(const Dialect& dialect, Arguments words) {
    auto option = read_tabled_option(dialect, words);
    if (!option || !sets_variable(*option) || option->values.front().find('=') != std::string::npos) {
        return option;
    }
    if (option->words.size() < words.size()) {
        option->words.push_back(words[option->words.size()]);
        option->values.front() += '=' + option->words.back();
    }
    return option;
}

std::vector<LineVariable> hydra_variables(const LauncherOption& option) {
    if (sets_variable(option)) return {parse_line_variable(option.values.front())};
    if (lists_variables(option)) return parse_line_variables(option.values.front(), ',');
    return {};
}

}  // namespace mpiprof
