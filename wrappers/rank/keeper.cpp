#include "wrappers/rank/keeper.hpp"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "wrappers/agent/node_storage.hpp"
#include "wrappers/container/container_line.hpp"
#include "wrappers/message/ranges.hpp"
#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/rank_record.hpp"
#include "wrappers/rundir/sealed_variables.hpp"
#include "wrappers/rundir/spawn_record.hpp"

namespace mpiprof {
namespace {

void tell_user(const ThisRank& rank, Problem problem) {
    problem.what = name_ranks({rank.identity.rank}, {this_host()}) + ": " + problem.what;
    print_problem(problem);
}

RankStart start_record(const ThisRank& rank, std::string_view tool) {
    const std::string boot_id = file_text("/proc/sys/kernel/random/boot_id");
    return {.rank = rank.identity.rank,
            .size = rank.identity.size,
            .host = this_host(),
            .boot_id = boot_id.substr(0, boot_id.find('\n')),
            .program = program_behind(rank.command),
            .tool = std::string{tool},
            .skipped = rank.is_skipped(),
            .cpu = this_cpu(),
            .started_ns = epoch_ns(),
            .rank_variable = rank.identity.variable,
            .interfaces = rank.identity.interfaces};
}

Error duplicate_rank(const ThisRank& rank) {
    const bool is_unnumbered = rank.identity.variable.empty();
    return Error{
        {.what = "this rank is already recorded in " + rank.run.string(),
         .cause =
             is_unnumbered
                 ? "no launcher gave this process a rank, so it counts as rank 0"
                 : "the folder contains another job, or the launcher started several processes with this rank",
         .remedy = is_unnumbered ? "choose a new folder with -o, or set PMI_RANK for each process"
                                 : "give each job a new folder with -o"}};
}

/// Making the folder is the claim: that is atomic on network file systems too. False where it is taken.
bool claim_folder(ThisRank& rank) {
    rank.folder = rank_folder(rank.run, rank.identity.rank);
    std::error_code error;
    std::filesystem::create_directories(rank.folder.parent_path(), error);
    if (!error && mkdir(rank.folder.c_str(), 0777) == 0) return true;
    const int reason = error ? error.value() : errno;
    if (reason == EEXIST) return false;
    throw Error{{.what = "cannot create " + rank.folder.string() + ": " + system_message(reason),
                 .remedy = "choose a writable folder with free space, with -o DIR"}};
}

void claim_own_number(ThisRank& rank) {
    if (claim_folder(rank)) return;
    write_rank_duplicate(rank.folder, start_record(rank, "none"));
    throw duplicate_rank(rank);
}

/// Several parents may spawn, and each counts only its own children.
void claim_number_after_world(ThisRank& rank, const SpawnOrigin& origin) {
    rank.identity.rank += origin.first_number;
    rank.identity.size = origin.world_size;
    while (!claim_folder(rank)) ++rank.identity.rank;
    write_parent(rank.folder, origin.parent);
}

RankEnd run_program(const Session& session, const RelayLink& link, const RankIdentity& identity) {
    session.collectors->start(session.program->pid());
    session.program->release();
    release_standard_streams();
    const ProgramEnd program = supervise(*session.program, *session.collectors, link, identity);

    RankEnd end{.wall_ns = program.wall_ns,
                .cpu_ns = program.usage.cpu_ns,
                .warnings = session.warnings,
                .stop_signal = program.stop_signal,
                .ended_ns = program.ended_ns};
    if (WIFSIGNALED(program.status)) end.signal = WTERMSIG(program.status);
    if (WIFEXITED(program.status)) end.exit_code = WEXITSTATUS(program.status);
    session.collectors->finish(program, end);
    return end;
}

RankEnd run_or_fail(ThisRank& rank, const RelayLink& link, const std::optional<SpawnOrigin>& origin) {
    try {
        const bool has_own_key = rank.plan.run_id.empty();
        const std::filesystem::path key_folder = origin && has_own_key
                                                     ? rank_folder(rank.run, origin->parent)
                                                     : std::filesystem::path{rank.plan.run_directory};
        const std::string key = unseal_variables(rank.plan, key_folder);
        const KeyFile key_for_children{rank.folder, has_own_key ? key : ""};
        const Session session = open_session(rank);
        write_rank_start(rank.folder, start_record(rank, session.tool->name));
        return run_program(session, link, rank.identity);
    } catch (const Error& error) {
        if (!read_rank_start(rank.folder)) write_rank_start(rank.folder, start_record(rank, "none"));
        return {.exit_code = error.status().value_or(exit_status::cannot_start),
                .profile_complete = false,
                .failure = error.problem()};
    }
}

void record_end(const ThisRank& rank, const RankEnd& end) {
    // After a job that it started, mpiprof reads the records and prints equal problems once.
    bool is_told_later = !rank.plan.run_id.empty();
    try {
        write_rank_end(rank.folder, end);
    } catch (const Error& error) {
        is_told_later = false;
        for (const Problem& warning : end.warnings) tell_user(rank, warning);
        tell_user(rank, error.problem());
    }
    if (end.failure && !is_told_later) tell_user(rank, *end.failure);
}

int wait_status(const RankEnd& end) {
    if (!end.failure) return W_EXITCODE(end.exit_code.value_or(0), end.signal.value_or(0));
    const bool never_ran = end.wall_ns == 0;
    return W_EXITCODE(never_ran ? end.exit_code.value_or(0) : exit_status::cannot_start, 0);
}

}  // namespace

int keep_rank(const Plan& plan, const std::vector<std::string>& command, const RelayLink& link,
              const std::optional<SpawnOrigin>& origin) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    ThisRank rank{
        .plan = plan,
        .identity = plan.launched ? identify_own_rank(plan.rank_variables) : RankIdentity{.size = 1},
        .command = command,
        .inheritance = link.inheritance};
    try {
        rank.run = writable_run_directory(plan.run_directory, plan.run_id);
        origin ? claim_number_after_world(rank, *origin) : claim_own_number(rank);
        offer_plan_to_children(plan, rank.identity.size);
        const RankEnd end = run_or_fail(rank, link, origin);
        record_end(rank, end);
        return wait_status(end);
    } catch (const Error& error) {
        tell_user(rank, error.problem());
        return W_EXITCODE(exit_status::cannot_start, 0);
    }
}

}  // namespace mpiprof
