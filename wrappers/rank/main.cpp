// mpiprof-rank PLAN PROGRAM [ARGUMENT...]: what the launcher starts in the place of each rank.
// rundir/protocol.hpp has the form for the children of MPI_Comm_spawn.
#include <algorithm>

#include "wrappers/rank/keeper.hpp"
#include "wrappers/rundir/plan.hpp"
#include "wrappers/rundir/protocol.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

bool is_this_program(const std::string& path) {
    std::error_code missing;
    return std::filesystem::equivalent(path, "/proc/self/exe", missing);
}

/// Cray's PALS copies what it starts into a folder of its own, and mpiprof's libraries are not beside that
/// copy. Returns where this is the installed program, or this host has none.
void become_installed_program(Plan plan, std::vector<std::string> words) {
    const std::vector<std::string> paths =
        std::exchange(plan.installed_at, {});  // so that it happens only once
    const auto installed = std::ranges::find_if(paths, is_executable_file);
    if (installed == paths.end() || std::ranges::any_of(paths, is_this_program)) return;
    words[0] = *installed;
    words[1] = encode_plan(plan);
    execv(installed->c_str(), exec_array(words).data());
}

void keep_behind_relay(const Plan& plan, const std::vector<std::string>& command,
                       const std::optional<SpawnOrigin>& origin) {
    const bool started_by_mpiprof = !plan.run_id.empty();
    run_behind_relay(started_by_mpiprof,
                     [&](const RelayLink& link) { return keep_rank(plan, command, link, origin); });
}

void start_rank(const std::vector<std::string>& words) {
    const Plan plan = decode_plan(words.size() > 2 ? words[1] : "");
    become_installed_program(plan, words);
    std::vector<std::string> command;
    for (const std::string& word : std::span{words}.subspan(2)) command.push_back(unescape_argument(word));
    keep_behind_relay(plan, command, std::nullopt);
}

/// Without its order a child still runs. Its parent finds no folder of it, and reports that.
void start_spawned(const std::vector<std::string>& words) {
    const std::vector<std::string> command{words.begin() + 4, words.end()};
    if (const auto order = read_spawn_order(words[2], words[3]))
        return keep_behind_relay(order->plan, command, order->origin);
    execvp(command.front().c_str(), exec_array(command).data());
    throw Error{{.what = "cannot start " + command.front() + ": " + system_message(errno)}};
}

}  // namespace
}  // namespace mpiprof

int main(int count, char** words) {
    using namespace mpiprof;
    try {
        const std::vector<std::string> all{words, words + count};
        count > 4 && all[1] == spawned_word ? start_spawned(all) : start_rank(all);
    } catch (const Error& error) {
        print_problem(error.problem());
    } catch (const std::exception& error) {
        print_problem({.what = std::string{"mpiprof-rank failed: "} + error.what()});
    }
    return exit_status::cannot_start;
}
