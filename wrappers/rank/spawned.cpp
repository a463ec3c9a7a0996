#include "wrappers/rank/spawned.hpp"

#include <unistd.h>

#include <cstdlib>

#include "wrappers/message/numbers.hpp"
#include "wrappers/rundir/protocol.hpp"
#include "wrappers/rundir/rank_record.hpp"
#include "wrappers/rundir/spawn_record.hpp"

namespace mpiprof {
namespace {

std::string name_children(const UnreachedChildren& children) {
    return count_of(children.count, "spawned rank") + " of " + children.command;
}

Problem explain_unreached(const UnreachedChildren& children) {
    if (children.reason == "not-found") {
        return {.cause = "the parent's host does not have that program, so mpiprof left the call as it was",
                .remedy = "give MPI_Comm_spawn a path that exists on the parent's host too"};
    }
    if (children.reason == "not-shared") {
        return {.cause = "their host does not see the run directory",
                .remedy = "choose a folder that all hosts share, with -o DIR"};
    }
    return {.cause = "mpiprof cannot pass its settings on through this MPI, launcher or container",
            .remedy = "to profile them, start them with the job: mpiprof -np 1 ./parent : -np 4 ./child"};
}

/// Without a launcher, MPI starts one of its own from the rank, and so the children inherit everything.
Problem explain_descendants(const UnreachedChildren& children) {
    return {.what = "its costs and MPI times include those of " + name_children(children),
            .cause = "without a launcher, the processes that a program spawns are its child processes",
            .remedy = "to see them separately, start it with a launcher: mpiprof -np 1 PROGRAM"};
}

}  // namespace

std::optional<SpawnOrder> read_spawn_order(const std::filesystem::path& record,
                                           const std::string& first_number) {
    const std::filesystem::path folder = record.parent_path();
    if (access(folder.c_str(), W_OK) != 0) return std::nullopt;
    const std::optional<Record> lines = read_record(record);
    const std::optional<RankStart> parent = read_rank_start(folder);
    const std::optional<RankNumber> first = parse_integer<RankNumber>(first_number);
    if (!lines || !parent || !first) return std::nullopt;

    SpawnOrder order{.plan = decode_plan(lines->text("plan"))};
    order.origin = {
        .parent = parent->rank, .world_size = parent->size.value_or(*first), .first_number = *first};
    if (!parent->skipped) order.plan.tool.name = parent->tool;
    return order;
}

void offer_plan_to_children(const Plan& plan, std::optional<RankNumber> world_size) {
    unsetenv(spawn_plan_variable);
    if (!plan.launched || !world_size) return;
    std::error_code unknown;
    setenv(spawn_plan_variable, encode_plan(plan).c_str(), 1);
    setenv(spawn_program_variable, std::filesystem::read_symlink("/proc/self/exe", unknown).c_str(), 1);
    setenv(spawn_first_variable, std::to_string(*world_size).c_str(), 1);
}

LoaderOutcome check_children(const Plan& plan, const RankFolder& rank_folder) {
    LoaderOutcome outcome;
    for (const UnreachedChildren& children : read_unreached_children(rank_folder)) {
        Problem problem = explain_unreached(children);
        if (!plan.launched) {
            outcome.warnings.push_back(explain_descendants(children));
        } else if (plan.loader.forced.empty()) {
            problem.what = name_children(children) + " ran without being profiled";
            outcome.warnings.push_back(std::move(problem));
        } else {
            problem.what = name_children(children) + " ran without the forced libraries";
            outcome.violation = std::move(problem);
        }
    }
    return outcome;
}

}  // namespace mpiprof
