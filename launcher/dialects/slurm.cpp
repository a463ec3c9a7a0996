// Slurm's srun, which reads its options with getopt_long.
#include "launcher/dialects/dialect.hpp"

namespace mpiprof {
namespace {

/// These letters take the rest of their word, if any, and never the next word.
constexpr std::string_view letters_with_optional_value = "IKk";

/// Reads -n4, -n 4 and -lOn4. Of several letters in one word, the last gives the name.
std::optional<LauncherOption> read_srun_letters(const Dialect& self, Arguments words) {
    const std::string& word = words.front();
    for (std::size_t i = 1; i < word.size(); ++i) {
        const std::string letter{word[i]};
        const std::string rest = word.substr(i + 1);
        if (self.with_one_value.contains(letter) && rest.empty()) {
            std::vector<std::string> alone{'-' + letter};
            if (words.size() > 1) alone.push_back(words[1]);
            auto option = read_tabled_option(self, alone);
            if (option) option->words.front() = word;
            return option;
        }
        if (self.with_one_value.contains(letter)) return LauncherOption{letter, {rest}, {word}};
        if (!self.switches.contains(letter)) break;
        if (rest.empty() || letters_with_optional_value.find(word[i]) != std::string_view::npos) {
            return LauncherOption{letter, {}, {word}};
        }
    }
    return std::nullopt;
}

std::optional<LauncherOption> read_srun_option(const Dialect& self, Arguments words) {
    const std::string& word = words.front();
    if (!word.starts_with("--")) return read_srun_letters(self, words);
    if (auto option = read_tabled_option(self, words)) return option;

    // Sites add options with plug-ins. With its value attached, any option is one word.
    const std::size_t equals = word.find('=');
    if (equals == std::string::npos) return std::nullopt;
    return LauncherOption{word.substr(2, equals - 2), {word.substr(equals + 1)}, {word}};
}

std::vector<LineVariable> srun_variables(const LauncherOption& option) {
    if (option.name != "export") return {};
    std::vector<LineVariable> variables = parse_line_variables(option.values.front(), ',');
    std::erase_if(variables, [](const LineVariable& entry) {
        return !entry.value && Names{"ALL NONE NIL"}.contains(entry.name);
    });
    return variables;
}

}  // namespace

constexpr Dialect dialects::slurm{
    .title = "Slurm",
    .commands = {"srun"},  // its --version needs a controller
    .switches =
        {"E H I K O Q X Z bcast compress consolidate-segments contiguous debugger-test disable-status "
         "exact exclusive external-launcher hold immediate interactive k kill-on-bad-exit l label "
         "multi-prog nice no-allocate no-kill oom-kill-step overcommit overlap oversubscribe preserve-env "
         "propagate pty quiet quit-on-interrupt reboot resv-ports s send-libs spread-job spread-segments "
         "stepmgr test-only u unbuffered use-min-nodes v verbose wait-for-children whole x11"},
    .with_one_value =
        {"A B C D F G J L M N S T W accel-bind account acctg-freq b bb bbf bcast-exclude begin c chdir "
         "cluster cluster-constraint clusters comment constraint container container-id container-type "
         "context core-spec cores-per-socket cpu-bind cpu-freq cpu_bind cpus-per-gpu cpus-per-task d "
         "deadline delay-boot dependency distribution e epilog error exclude export extra extra-node-info "
         "gid gpu-bind gpu-freq gpus gpus-per-node gpus-per-socket gpus-per-task gres gres-flags het-group "
         "hint i input job-name jobid licenses m mail-type mail-user mcs-label mem mem-bind mem-per-cpu "
         "mem-per-gpu mincpus mpi msg-timeout n network nodefile nodelist nodes ntasks ntasks-per-core "
         "ntasks-per-gpu ntasks-per-node ntasks-per-socket ntasks-per-tres o open-mode output p pack-group "
         "partition power prefer priority profile prolog q qos r relative reservation segment signal "
         "slurmd-debug sockets-per-node switches t task-epilog task-prolog tasks-per-node thread-spec "
         "threads threads-per-core time time-min tmp tres-bind tres-per-task uid w wait wckey x"},
    .rank_counts = {"n ntasks"},
    .only_for_job = {"e error i input label o open-mode output pty u unbuffered W wait I immediate"},
    .program_files = {"multi-prog"},
    .program_copies = {"bcast"},
    .directories = {"D chdir"},
    .rank_variables = {"SLURM_PROCID"},
    .allocation_variable = "SLURM_JOB_ID",
    .key_variable = "SLURM_MPIPROF_KEY",  // whatever starts with SLURM_ passes even --export=NONE
    .finds_hosts_itself = true,
    .agent_option = "--immediate=60",  // outside an allocation, it would otherwise wait in the queue
    .read_option = read_srun_option,
    .variables = srun_variables,
    .advice = {
        .example = "srun -n",
        .if_missing =
            "run this on a host of the Slurm cluster, or use the launcher of your MPI:\nmpiprof mpirun -np 4 ./a.out",
        .for_open_mpi = "give srun --mpi=pmix",
        .for_mpich = "give srun --mpi=pmi2",
        .for_unknown_mpi = "give srun --mpi=pmix for Open MPI, or --mpi=pmi2 for MPICH",
        .on_given_nodes = "srun -w NODES",
        .binding = "--cpus-per-task={} --cpu-bind=cores"}};

}  // namespace mpiprof
