#include <algorithm>
#include <fstream>

#include "wrappers/collector/call_paths.hpp"
#include "wrappers/container/container_service.hpp"
#include "wrappers/loader/loader_setup.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/rank/collectors.hpp"
#include "wrappers/rank/keeper.hpp"
#include "wrappers/rundir/protocol.hpp"
#include "wrappers/rundir/rank_identity.hpp"
#include "wrappers/system/processes.hpp"
#include "wrappers/tools/pause_switch.hpp"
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

Session open_under(const Tool& tool, const ThisRank& rank, bool has_alternative = false) {
    ToolContext context = tool_context(rank);
    context.has_alternative = has_alternative;
    if (const std::optional<Problem> missing = tool.find_missing()) throw ToolRefusal{*missing};
    Launch launch{context.program, rank.command, Environment::current()};
    Session session{.tool = &tool,
                    .collectors = std::make_unique<CollectorList>(launch.environment, rank.folder,
                                                                  context.flush_interval)};
    CollectorList& collectors = *session.collectors;

    PauseSwitch& pauses =
        collectors.add(std::make_unique<PauseSwitch>(tool.pauses && context.plan.start_paused));
    context.pauses = &pauses;
    auto call_paths = std::make_unique<CallPaths>();
    context.call_paths = call_paths.get();
    ToolRecording& recording = collectors.add(tool.record(context));
    as_tool_step([&] { recording.prepare(launch); });
    if (tool.pauses && context.plan.obeys_pauses)
        pauses.listen(launch.environment, [&recording](bool paused) { recording.set_paused(paused); });
    collectors.add(limit_size(recording, context));
    if (tool.samples && context.plan.mpi_timing)
        collectors.add(collect_mpi_times(context, launch.environment));

    // Containers get the variables that are set up to here.
    const LoaderContext loader{rank.folder, context.library_folder, context.program, launch.preloads};
    collectors.add(serve_containers(rank, tool, loader, launch));
    collectors.add(collect_loads(rank.plan, rank.folder));
    collectors.add(std::move(call_paths));  // last, since the others may name new modules as they save
    session.warnings = prepare_loader(rank.plan.loader, loader, launch.environment);

    const Placement placement = choose_placement(!rank.identity.variable.empty());
    session.program = std::make_unique<Program>(launch, rank.inheritance, placement);
    as_tool_step([&] { recording.attach(session.program->pid(), launch.environment); });
    return session;
}

// Under --tool=auto, ranks whose hosts differ must still agree, since two tools' costs do not add up.
// They vote with empty files in RUN/votes: one for each host that can use the best tool, or a veto.

constexpr std::chrono::seconds voting_time{3};

bool spans_hosts(const RankIdentity& identity) {
    return identity.size && identity.local_size && *identity.local_size < *identity.size;
}

/// A vote that cannot be cast costs only the agreement.
void cast_vote(const std::filesystem::path& run, const std::string& name) {
    std::error_code ignored;
    std::filesystem::create_directory(run / "votes", ignored);
    const std::ofstream vote{run / "votes" / name};
}

/// Votes for the host, if this is its first rank.
void vote_for_best_tool(const std::filesystem::path& run, const RankIdentity& identity) {
    if (!spans_hosts(identity) || identity.local_rank != 0U) return;
    cast_vote(run, std::to_string(identity.rank) + '.' + std::to_string(identity.local_size.value_or(0)));
}

void veto_best_tool(const std::filesystem::path& run) {
    cast_vote(run, "veto");
}

/// Waits a few seconds at most for the other hosts. Those that do not share the folder never answer.
bool is_best_tool_vetoed(const std::filesystem::path& run, const RankIdentity& identity) {
    bool vetoed = false;
    wait_until(std::chrono::steady_clock::now() + voting_time, [&] {
        std::uint64_t ranks_in_favour = 0;
        std::error_code no_votes;
        for (const auto& vote : std::filesystem::directory_iterator{run / "votes", no_votes}) {
            const std::string name = vote.path().filename();
            vetoed = vetoed || name == "veto";
            ranks_in_favour += parse_integer<RankNumber>(name.substr(name.find('.') + 1)).value_or(0);
        }
        return vetoed || !spans_hosts(identity) || ranks_in_favour >= identity.size;
    });
    return vetoed;
}

Session open_under_either(const Tool& best, const Tool& second, const ThisRank& rank) {
    Problem refusal{.what = std::string{best.name} + " cannot run on some other rank"};
    try {
        Session session = open_under(best, rank, true);
        vote_for_best_tool(rank.run, rank.identity);
        if (!is_best_tool_vetoed(rank.run, rank.identity)) return session;
    } catch (const ToolRefusal& error) {
        refusal = error.problem();
        veto_best_tool(rank.run);
    }
    Session session = open_under(second, rank);
    session.warnings.push_back({.what = "profiled with " + std::string{second.name} + ": " + refusal.what,
                                .cause = refusal.cause,
                                .remedy = refusal.remedy});
    return session;
}

}  // namespace

Session open_session(const ThisRank& rank) {
    const std::vector<const Tool*> tools = candidate_tools(rank.plan.tool);
    const bool has_choice = tools.size() > 1 && !tools[1]->find_missing();
    if (rank.is_skipped()) {
        if (has_choice) vote_for_best_tool(rank.run, rank.identity);
        return open_under(none_tool, rank);
    }
    return has_choice ? open_under_either(*tools[0], *tools[1], rank) : open_under(*tools[0], rank);
}

}  // namespace mpiprof
