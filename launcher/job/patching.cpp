#include "launcher/job/patching.hpp"

#include <algorithm>
#include <utility>

#include "launcher/job/job_end.hpp"
#include "resolver/parallel/parallel_for.hpp"
#include "resolver/patch/planner.hpp"
#include "wrappers/loader/library_file.hpp"
#include "wrappers/loader/loader_setup.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/patch_lines.hpp"
#include "wrappers/rundir/tool_table.hpp"
#include "wrappers/tools/recording.hpp"
#include "wrappers/tools/tool.hpp"

namespace mpiprof {
namespace {

/// A name of C++ may have commas within its brackets.
void add_probe_list(std::vector<std::string>& probes, const std::string& list) {
    int depth = 0;
    std::string name;
    for (const char letter : list + ',') {
        depth = std::max(0, depth + (letter == '(' || letter == '<'   ? 1
                                     : letter == ')' || letter == '>' ? -1
                                                                      : 0));
        if (letter != ',' || depth > 0) {
            name += letter;
        } else if (name.empty() || name.starts_with('@') || name.ends_with('@')) {
            throw usage_error("--probe cannot be '" + list + "'",
                              "give names or globs, as in --probe=fftw_execute,'dgemm*','*@libgsl'");
        } else {
            probes.push_back(std::exchange(name, {}));
        }
    }
    if (!name.empty()) probes.push_back(name.substr(0, name.size() - 1));  // as operator<
}

std::vector<std::string> absolute_paths(const Options& options, std::string_view name) {
    std::vector<std::string> paths = options.values(name);
    for (std::string& path : paths) path = std::filesystem::absolute(path.empty() ? "." : path);
    return paths;
}

std::vector<std::string> known_files(const Job& job) {
    Environment shell = Environment::current();
    forward_variables(job.plan.loader, shell);
    std::vector<std::string> files;
    for (const ForcedLibrary& library : job.plan.loader.forced) files.push_back(real_path(library.path));
    for (const std::filesystem::path& program : job.programs) {
        files.push_back(real_path(program));
        for (const Dependency& library : list_dependencies(program, shell)) {
            if (!library.path.empty()) files.push_back(real_path(library.path));
        }
    }
    std::ranges::sort(files);
    files.erase(std::unique(files.begin(), files.end()), files.end());
    return files;
}

}  // namespace

Option probe_option() {
    return {"probe", "LIST",
            "count and time every call of these functions: names or globs, each with an optional @LIBRARY", 0,
            true};
}

PatchWishes patch_wishes(const Options& options, const ToolPlan& tool) {
    PatchWishes wishes{.debug_dirs = absolute_paths(options, "debug-dir"),
                       .packages = absolute_paths(options, "package"),
                       .match_with = absolute_paths(options, "match-with"),
                       .match = !options.has("no-match")};
    for (const std::string& list : options.values("probe")) add_probe_list(wishes.probes, list);
    const Tool& planned = planned_tool(tool);
    if (!wishes.probes.empty() && (&planned == &perf_tool || tool_info(planned.name).uses_valgrind)) {
        throw usage_error(
            "--probe cannot be used under " + std::string{planned.name} +
                ", whose stacks would break at each probe",
            "use the default tool, without --event, --call-graph and --stack-size; or make two runs");
    }
    return wishes;
}

void prepare_patches(const Job& job, const std::filesystem::path& run) {
    const PatchWishes& wishes = job.plan.patches;
    if (wishes.empty()) return;
    const std::vector<std::string> files = known_files(job);
    ModuleStore modules{search_for(wishes)};
    std::vector<ModulePlan> plans(files.size());
    parallel_for(files.size(), 0,
                 [&](std::size_t index) { plans[index] = plan_patches(files[index], wishes, modules); });
    Record record;
    for (const ModulePlan& plan : plans) add_plan(record, plan);
    write_record(patch_plans_path(run), record);
    for (Problem problem : unfulfilled_wishes(wishes, plans)) {
        problem.what += " so far";
        problem.cause = "the job starts, since a library that it loads later may have one";
        if (!job.quiet) print_problem(problem);
    }
}

int measure_loops(Job job, const std::filesystem::path& first_run, std::vector<WishedLoop> loops) {
    job.plan.run_id = random_run_id();
    job.plan.tool = {.name = "none", .mpi_timing = false};
    job.plan.patches.probes.clear();
    job.plan.patches.loops = std::move(loops);
    job.output = first_run / "measuring";
    job.quiet = true;  // the first run has printed the notes
    const JobResult result = run_job(job);

    std::error_code ignored;
    for (const RankNumber rank : list_ranks(result.run)) {
        std::filesystem::rename(rank_folder(result.run, rank) / timed_loops_kind.name,
                                rank_folder(first_run, rank) / timed_loops_kind.name, ignored);
    }
    if (result.ranks > 0) std::ranges::for_each(recorded_warnings(result.run), print_problem);
    if (result.status == 0) std::filesystem::remove_all(result.run, ignored);
    if (result.status != 0 && result.ranks > 0) {
        print_problem({.what = "the second run ended with status " + std::to_string(result.status) +
                               ", so some loops may not be measured",
                       .remedy = "its records are kept: mpiprof report " + shell_quote(result.run.string())});
    }
    return result.status;
}

}  // namespace mpiprof
