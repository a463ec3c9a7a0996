// MVAPICH's own launcher, whose hosts and variables stand without an option:
//     mpirun_rsh -np N [OPTIONS] [HOST...] [NAME=VALUE...] PROGRAM [ARGS]
#include <algorithm>

#include "launcher/dialects/dialect.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

bool may_be_host(const std::string& word) {
    return !word.starts_with('-') && word.find_first_of("=/") == std::string::npos;
}

/// It takes one word for each rank, unless an option places the ranks or there are too few words for that.
std::size_t count_hosts(std::span<const LauncherOption> options, Arguments words, bool needs_program) {
    std::size_t ranks = 0;
    for (const LauncherOption& option : options) {
        if (option.name == "hostfile" || option.name == "ppn") return 0;
        if (dialects::mpirun_rsh.rank_counts.contains(option.name)) {
            ranks = parse_integer<std::size_t>(option.values.front()).value_or(0);
        }
    }
    const bool has_enough = needs_program ? words.size() > ranks : words.size() >= ranks;
    return has_enough && std::ranges::all_of(words.first(ranks), may_be_host) ? ranks : 0;
}

std::vector<LauncherOption> read_hosts_and_variables(std::span<const LauncherOption> options, Arguments words,
                                                     bool needs_program) {
    const std::size_t hosts = count_hosts(options, words, needs_program);
    std::vector<LauncherOption> operands;
    for (const std::string& word : words) {
        const bool is_host = operands.size() < hosts;
        if (!is_host && word.find('=') == std::string::npos) break;
        operands.push_back({is_host ? "host" : "variable", {word}, {word}});
    }
    return operands;
}

std::vector<LineVariable> mpirun_rsh_variables(const LauncherOption& option) {
    if (option.name != "variable") return {};
    return {parse_line_variable(option.values.front())};
}

}  // namespace

constexpr Dialect dialects::mpirun_rsh{
    .title = "MVAPICH's mpirun_rsh",
    .commands = {"mpirun_rsh"},  // it has no --version
    .switches = {"debug export export-all fastssh legacy rsh show ssh tv xterm"},
    .with_one_value = {"config hostfile launcher n np paramfile ppn sg sparehosts"},
    .rank_counts = {"n np"},
    .only_for_job = {"debug tv xterm"},
    .program_files = {"config"},
    .rank_variables = {"MV2_COMM_WORLD_RANK PMI_ID"},
    .key_variable = "",  // it puts the variables that it exports on ssh's line
    .finds_hosts_itself = true,
    .shell_reads_command = true,
    .end_of_options = "MPIPROF=1",  // no host follows a variable, however many words mpiprof adds
    .read_option = read_tabled_option,
    .variables = mpirun_rsh_variables,
    .read_operands = read_hosts_and_variables,
    .advice = {.binding = "MV2_CPU_BINDING_POLICY=hybrid MV2_THREADS_PER_PROCESS={}"}};

}  // namespace mpiprof
