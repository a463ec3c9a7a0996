#include "resolver/pipeline/team_reading.hpp"

#include <filesystem>

#include "resolver/pipeline/shares.hpp"
#include "resolver/unwind/module_frames.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/layout.hpp"

namespace mpiprof {
namespace {

using TaskKind = TeamTask::Kind;

void pass_down(Team& team, const TeamTask& task) {
    for (const std::size_t child : team.children()) send_value(team, child, task);
}

TeamTask task_for_run(TaskKind kind, const std::string& run, unsigned jobs) {
    Ranks ranks = list_ranks(run);
    return {.kind = kind, .inputs = {.runs = {run}}, .listed_ranks = std::move(ranks), .jobs = jobs};
}

/// Where a member lacked code that the root has, its stacks are cut shorter than the root's would be.
std::optional<Problem> find_handicap(const ImportedShare& all, ModuleStore& modules) {
    for (const Module& module : all.part.tables.modules()) {
        const auto lack = all.lacking.find(module_identity(module));
        if (lack == all.lacking.end() || unwindable_files(module, modules) == nullptr) continue;
        return Problem{.what = "one process reads all ranks again, which takes longer",
                       .cause = lack->second + " lacks the build of " + module.path +
                                " that ran, so its call stacks were cut",
                       .remedy = "copy " + shell_quote(module.path) +
                                 " into a folder that all nodes see, and add --debug-dir FOLDER"};
    }
    return std::nullopt;
}

/// Open MPI starts a process in $HOME where its host lacks the working directory.
void enter_directory(const std::string& directory) {
    std::error_code absent;  // no harm where all paths are absolute, and otherwise reading them will fail
    std::filesystem::current_path(directory, absent);
    if (absent) std::filesystem::current_path("/", absent);
}

void serve_import(Team& team, const TeamTask& task) {
    std::optional<ModuleStore> modules;
    std::optional<Importer> importer;
    try {
        modules.emplace(task.search);
        importer.emplace(task.inputs);
    } catch (const Error& error) {
        return fail_import_together(team, error.problem());
    }
    import_together(team, task, *importer, *modules);
}

}  // namespace

template <class Work>
auto TeamReading::command(TeamTask& task, Work work) {
    task.directory = std::filesystem::current_path();
    is_busy_ = true;
    pass_down(team_, task);
    auto [share, failure] = work();
    is_busy_ = false;
    if (failure) throw Error{*failure};
    return std::move(share);
}

RunFingerprint TeamReading::fingerprint(const std::string& run, unsigned jobs) {
    TeamTask task = task_for_run(TaskKind::fingerprint, run, jobs);
    const auto of_ranks = command(task, [&] { return fingerprint_together(team_, task); });
    return fingerprint_run(run, task.listed_ranks, of_ranks);
}

Profile TeamReading::profile(const Inputs& inputs, ModuleStore& modules, unsigned jobs) {
    const Importer importer{inputs};
    TeamTask task{.kind = TaskKind::profile,
                  .inputs = inputs,
                  .rank_count = importer.rank_count(),
                  .search = modules.search(),
                  .jobs = jobs};
    ImportedShare all = command(task, [&] { return import_together(team_, task, importer, modules); });
    const std::optional<Problem> handicap = find_handicap(all, modules);
    if (!handicap) return importer.finish(std::move(all.part));
    notify_(*handicap);
    return alone().profile(inputs, modules, jobs);
}

LibraryCensus TeamReading::census(const std::string& run, unsigned jobs) {
    TeamTask task = task_for_run(TaskKind::census, run, jobs);
    LibraryCensus census = command(task, [&] { return census_together(team_, task); });
    attach_saved_objects(census, run);
    return census;
}

bool TeamReading::dismiss() {
    if (!is_busy_) pass_down(team_, {.kind = TaskKind::stop});
    return !is_busy_;
}

void serve_team(Team& team) {
    while (true) {
        const auto task = receive_value<TeamTask>(team, team.parent().value());
        pass_down(team, task);
        if (task.kind == TaskKind::stop) return;
        enter_directory(task.directory);
        if (task.kind == TaskKind::fingerprint) fingerprint_together(team, task);
        if (task.kind == TaskKind::profile) serve_import(team, task);
        if (task.kind == TaskKind::census) census_together(team, task);
    }
}

}  // namespace mpiprof
