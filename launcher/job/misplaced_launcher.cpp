#include "launcher/job/misplaced_launcher.hpp"

#include <algorithm>

#include "launcher/dialects/dialect.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/process_record.hpp"
#include "wrappers/rundir/rank_identity.hpp"
#include "wrappers/system/search_path.hpp"

namespace mpiprof {
namespace {

bool is_line_prefix(std::string_view word) {
    return Names{"chrt env nice nohup numactl stdbuf taskset time timeout"}.contains(base_name(word));
}

std::string spaced_line(Arguments words) {
    return words.empty() ? "" : shell_line(words) + ' ';
}

/// A batch script, and the shell of `srun --pty`, have a rank's variables without being ranks.
bool is_one_of_several_ranks(const RankIdentity& identity, const Environment& environment) {
    if (identity.size.value_or(1) < 2) return false;
    if (identity.variable != "SLURM_PROCID" && identity.variable != "PMIX_RANK") return true;
    const auto tasks = parse_integer<RankNumber>(environment.get("SLURM_STEP_NUM_TASKS").value_or(""));
    return tasks > 1U && !environment.get("SLURM_PTY_PORT");
}

}  // namespace

void refuse_launcher_as_program(std::string_view command, std::span<const OptionGroup> groups,
                                Arguments arguments) {
    const Arguments own = arguments.first(count_leading_options(groups, arguments));
    const Arguments rest = arguments.subspan(own.size());
    if (rest.empty() || !(is_line_prefix(rest.front()) || is_launcher_name(rest.front()))) return;
    const auto program = std::ranges::find_if(
        rest, [](const std::string& word) { return !is_line_prefix(word) && find_on_path(word); });
    if (program == rest.end() || !is_launcher_name(*program)) return;
    const std::string mpiprof = command.empty() ? "mpiprof " : "mpiprof " + std::string{command} + ' ';
    throw usage_error("this line would record " + *program + " itself as one rank, and not its ranks",
                      "write: " + spaced_line({rest.begin(), program}) + mpiprof + spaced_line(own) +
                          shell_line({program, rest.end()}));
}

void refuse_forgotten_exec(std::span<const OptionGroup> groups, Arguments arguments) {
    const Environment environment = Environment::current();
    const RankIdentity identity = identify_own_rank();
    if (!is_one_of_several_ranks(identity, environment)) return;
    const std::string size = std::to_string(identity.size.value_or(0));
    const std::string launcher = (identity.variable == "SLURM_PROCID" ? "srun -n " : "mpirun -np ") + size;
    const std::string program = shell_line(arguments.subspan(count_leading_options(groups, arguments)));
    throw Error{{.what = "mpiprof was started as one of " + size + " ranks, and each would make its own run",
                 .cause = identity.variable + " is set, and the line names no launcher",
                 .remedy = "put mpiprof first: mpiprof [OPTIONS] " + launcher + ' ' + program +
                           "\nor add exec: " + launcher + " mpiprof exec [OPTIONS] -o DIR " + program},
                exit_status::usage};
}

std::optional<Problem> explain_inner_launcher(const std::filesystem::path& rank_folder) {
    for (const ProcessImage& image : read_process_images(rank_folder)) {
        if (!is_launcher_name(image.program)) continue;
        return Problem{.what = "the program started a launcher, " + std::string{base_name(image.program)} +
                               ", so its whole job counts as one rank",
                       .cause = "ranks on this host are added together, and those on other hosts are missing",
                       .remedy = "put mpiprof directly in front of the launcher, inside the script"};
    }
    return std::nullopt;
}

}  // namespace mpiprof
