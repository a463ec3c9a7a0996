#include <algorithm>

#include "wrappers/collector/call_paths.hpp"
#include "wrappers/container/container_service.hpp"
#include "wrappers/loader/library_file.hpp"
#include "wrappers/loader/loader_setup.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/patches/patch_service.hpp"
#include "wrappers/rank/collectors.hpp"
#include "wrappers/rank/keeper.hpp"
#include "wrappers/rank/resources.hpp"
#include "wrappers/rundir/protocol.hpp"
#include "wrappers/rundir/rank_identity.hpp"
#include "wrappers/rundir/unseen_program.hpp"
#include "wrappers/system/processes.hpp"
#include "wrappers/tools/pause_switch.hpp"
#include "wrappers/tools/regions.hpp"
#include "wrappers/tools/tool.hpp"

namespace mpiprof {
namespace {

/// An Error of the tool's making, which another tool may not have.
struct ToolRefusal : Error {
    using Error::Error;
};

RankNumber profiled_local_ranks(const ThisRank& rank) {
    const auto cpus = static_cast<RankNumber>(sysconf(_SC_NPROCESSORS_ONLN));
    const RankNumber size = rank.identity.size.value_or(1);
    const RankNumber local = rank.identity.local_size.value_or(std::min(size, cpus));
    RankNumber selected = 0;
    for (RankNumber other = 0; other < size && selected < local; ++other) {
        if (rank.plan.ranks.contains(other)) ++selected;
    }
    return std::max<RankNumber>(selected, 1);
}

ToolContext tool_context(const ThisRank& rank) {
    Environment seen_by_program = Environment::current();
    forward_variables(rank.plan.loader, seen_by_program);
    ToolContext context{.plan = rank.plan.tool,
                        .rank_folder = rank.folder,
                        .library_folder = own_library_folder(),
                        .program = locate_executable(rank.command.front(), seen_by_program),
                        .local_ranks = profiled_local_ranks(rank),
                        .has_private_variables = !rank.plan.loader.variables.empty()};
    const auto seconds =
        parse_integer<std::uint16_t>(seen_by_program.get("MPIPROF_FLUSH_SECONDS").value_or(""));
    if (seconds > 0) context.flush_interval = std::chrono::seconds{*seconds};
    return context;
}

template <class Step>
void as_tool_step(const Step& step) {
    try {
        step();
    } catch (const Error& error) {
        throw ToolRefusal{error.problem()};
    }
}

/// What the steps so far have set for the libraries in the program.
Environment tool_variables(const Launch& launch) {
    const Environment inherited = Environment::current();
    Environment added;
    for (const std::string& entry : launch.environment.entries()) {
        const std::string name = entry.substr(0, entry.find('='));
        const std::optional<std::string> value = launch.environment.get(name);
        if (value && value != inherited.get(name)) added.set(name, *value);
    }
    return added;
}

std::unique_ptr<Collector> serve_containers(const ThisRank& rank, const Tool& tool,
                                            const LoaderContext& loader, Launch& launch) {
    const std::string_view enclosing_tool = launch.file != loader.program ? tool.name : "";
    refuse_container_under(enclosing_tool, rank.command);
    launch.environment.unset(container_variable);  // this mpiprof-rank may itself run in a profiled container
    return std::make_unique<ContainerService>(
        ContainerSetting{.plan = rank.plan.loader,
                         .loader = loader,
                         .tool_variables = tool_variables(launch),
                         .run = rank.run,
                         .starts_paused = rank.plan.tool.start_paused,
                         .is_node_local = rank.run != rank.plan.run_directory,
                         .enclosing_tool = enclosing_tool});
}

Session open_under(const Tool& tool, const ThisRank& rank) {
    ToolContext context = tool_context(rank);
    if (const std::optional<Problem> missing = tool.find_missing()) throw ToolRefusal{*missing};
    Launch launch{context.program, rank.command, Environment::current()};
    Session session{.tool = &tool,
                    .collectors = std::make_unique<CollectorList>(launch.environment, rank.folder,
                                                                  context.flush_interval)};
    CollectorList& collectors = *session.collectors;

    PauseSwitch& pauses =
        collectors.add(std::make_unique<PauseSwitch>(tool.pauses && context.plan.start_paused));
    context.pauses = &pauses;
    context.files = &collectors.files();
    auto call_paths = std::make_unique<CallPaths>();
    context.call_paths = call_paths.get();
    ToolRecording& recording = collectors.add(tool.record(context));
    as_tool_step([&] { recording.prepare(launch); });
    if (tool.pauses && context.plan.obeys_pauses)
        pauses.listen(launch.environment, [&recording](bool paused) { recording.set_paused(paused); });
    collectors.add(limit_size(recording, context));
    if (tool.samples && context.plan.mpi_timing) {
        collectors.add(collect_mpi_times(context, launch.environment));
    } else if (rank.plan.has_hang_timeout) {
        collectors.add(follow_mpi_calls(context, launch.environment));
    }
    if (tool.samples) {
        collectors.add(watch_main_thread(context));
        if (context.mpi != nullptr) collectors.add(follow_mpi_course(context));
        collectors.add(collect_placement(context));
        collectors.add(collect_region_times(launch.environment));
    }
    if (!rank.is_skipped()) collectors.add(collect_memory());
    if (!rank.is_skipped() && !rank.plan.patches.empty())
        collectors.add(serve_patches(rank.plan.patches, rank.run, rank.folder, launch.environment));

    // Containers get the variables that are set up to here.
    const LoaderContext loader{rank.folder, context.library_folder, context.program};
    collectors.add(serve_containers(rank, tool, loader, launch));
    collectors.add(collect_loads(rank.plan, rank.folder, collectors.files()));
    if (tool.samples || rank.plan.has_hang_timeout)
        collectors.add(keep_rank_state(rank, context, collectors));
    collectors.add(std::move(call_paths));  // last, since the others may name new modules as they save
    session.warnings = prepare_loader(rank.plan.loader, loader, launch.environment);

    const Placement placement = choose_placement(!rank.identity.variable.empty());
    session.program = std::make_unique<Program>(launch, rank.inheritance, placement);
    as_tool_step([&] { recording.attach(session.program->pid(), launch.environment); });
    return session;
}

/// A static program, or one for another C library.
bool keeps_sampler_out(const std::filesystem::path& file) {
    const ProgramFile program = inspect_program(file);
    return program.kind == ProgramKind::statically_linked ||
           base_name(program.interpreter).starts_with("ld-musl");
}

/// Also where such a program is an argument of a script, of a container's runtime, or of a command like
/// numactl.
bool needs_perf(const ThisRank& rank) {
    const std::filesystem::path first = tool_context(rank).program;
    const bool starts_others = is_mere_starter(first.native()) ||
                               is_container_runtime(first.filename().native()) ||
                               inspect_program(first).kind == ProgramKind::other;
    if (!starts_others) return keeps_sampler_out(first);
    return std::ranges::any_of(std::span{rank.command}.subspan(1), [](const std::string& word) {
        const std::optional<std::filesystem::path> file = find_on_path(word);
        return file && keeps_sampler_out(*file);
    });
}

/// The other programs of the job keep the sampler: both measure cpu-clock, so their
/// costs add up. Without perf the job still runs.
Session open_for_static_program(const ThisRank& rank) {
    try {
        return open_under(perf_tool, rank);
    } catch (const ToolRefusal& refusal) {
        Session session = open_under(sample_tool, rank);
        Problem problem = refusal.problem();
        problem.what = "only perf can sample a static program, but " + problem.what;
        session.warnings.push_back(problem);
        return session;
    }
}

}  // namespace

Session open_session(const ThisRank& rank) {
    if (rank.is_skipped()) return open_under(none_tool, rank);
    const Tool& tool = planned_tool(rank.plan.tool);
    const bool is_free_to_choose = rank.plan.tool.name == "auto" && &tool == &sample_tool;
    return is_free_to_choose && needs_perf(rank) ? open_for_static_program(rank) : open_under(tool, rank);
}

}  // namespace mpiprof
