// mpiprof-rank PLAN PROGRAM [ARGUMENT...]: what the launcher starts in the place of each rank.
#include <algorithm>

#include "wrappers/plan/literal_words.hpp"
#include "wrappers/rank/keeper.hpp"
#include "wrappers/system/processes.hpp"
#include "wrappers/system/search_path.hpp"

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

}  // namespace
}  // namespace mpiprof

int main(int count, char** words) {
    using namespace mpiprof;
    try {
        const Plan plan = decode_plan(count > 2 ? words[1] : "");
        become_installed_program(plan, {words, words + count});
        std::vector<std::string> command;
        for (int i = 2; i < count; ++i) command.push_back(restore_word(words[i]));
        const bool started_by_mpiprof = !plan.run_id.empty();
        run_behind_relay(started_by_mpiprof,
                         [&](const RelayLink& link) { return keep_rank(plan, command, link); });
    } catch (const Error& error) {
        print_problem(error.problem());
    } catch (const std::exception& error) {
        print_problem({.what = std::string{"mpiprof-rank failed: "} + error.what()});
    }
    return exit_status::cannot_start;
}
