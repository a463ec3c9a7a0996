// mpiprof-rank PLAN PROGRAM [ARGUMENT...]: what the launcher starts in the place of each rank.
#include "wrappers/plan/literal_words.hpp"
#include "wrappers/rank/keeper.hpp"

int main(int count, char** words) {
    using namespace mpiprof;
    try {
        const Plan plan = decode_plan(count > 2 ? words[1] : "");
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
