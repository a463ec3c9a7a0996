// Hydra: the mpiexec of MPICH, and of Intel MPI and MVAPICH, which descend from it.
#include "launcher/mpi/dialect.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

bool sets_variable(const LauncherOption& option) {
    return option.name == "env" || option.name == "genv";
}

/// -genv and -env take NAME VALUE, or NAME=VALUE as one word.
std::optional<LauncherOption> read_hydra_option(const Dialect& self, Arguments words) {
    auto option = read_tabled_option(self, words);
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
    std::vector<LineVariable> variables;
    if (option.name == "envlist" || option.name == "genvlist") {
        for (const std::string_view name : split(option.values.front(), ',')) {
            variables.push_back(parse_line_variable(name));
        }
    }
    return variables;
}

constexpr Dialect hydra_dialect{
    .title = "Hydra (MPICH)",
    .switches = {"dac debug disable-auto-cleanup disable-hostname-propagation disable-x enable-auto-cleanup "
                 "enable-hostname-propagation enable-x envall envnone genvall genvnone l pmi-port "
                 "prepend-rank print-all-exitcodes profile skip-launch-node v verbose"},
    .with_one_value = {"bind-to binding bootstrap bootstrap-exec configfile demux env envlist errfile "
                       "errfile-pattern f genv genvlist gpus-per-proc grr host hostfile hostlist hosts iface "
                       "launcher launcher-exec localhost machine machinefile machinelist machines map-by "
                       "membind n nameserver np order-nodes outfile outfile-pattern output-from perhost ppn "
                       "prepend-pattern rmk topolib usize wdir"},
    .rank_counts = {"n np"},
    .hosts = {"f host hostfile hostlist hosts machine machinefile machinelist machines"},
    .only_for_job =
        {"errfile errfile-pattern l outfile outfile-pattern output-from prepend-pattern prepend-rank"},
    .program_files = {"configfile"},
    .directories = {"wdir"},
    .read_option = read_hydra_option,
    .variables = hydra_variables};

}  // namespace

const Dialect& hydra() {
    return hydra_dialect;
}

}  // namespace mpiprof
