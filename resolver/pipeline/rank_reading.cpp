#include "resolver/pipeline/rank_reading.hpp"

#include <algorithm>
#include <filesystem>
#include <map>

#include "resolver/model/encoding.hpp"
#include "resolver/unwind/frame_unwinder.hpp"
#include "resolver/unwind/module_frames.hpp"
#include "wrappers/message/ranges.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {

/// Goes from the root to all, since only the root reads the command line. All processes run one program, so
/// their messages need no version.
struct ReadingTask {
    enum class Kind { stop, fingerprint, import };

    Kind kind = Kind::stop;
    ImportPlan plan;
    unsigned jobs = 0;
    SymbolSearch search;
    std::string directory;  ///< the root's working directory
};

namespace {

using Fingerprints = std::vector<RunFingerprint>;

struct ImportedShare {
    ProfilePart part;

    /// For the identity of each module whose code a process lacked for unwinding: that process's host.
    std::map<std::string, std::string> lacking;
};

/// Where any process below has failed, the share is worthless.
template <class Share>
struct ShareOrFailure {
    Share share;
    std::optional<Problem> failure;
};

template <class Value>
Value receive_value(ProcessTree& processes, std::size_t from) {
    return decode<Value>(processes.receive(from));
}

void pass_down(ProcessTree& processes, const ReadingTask& task) {
    for (const std::size_t child : processes.children()) processes.send(child, encode(task));
}

void send_share(ProcessTree& processes, std::size_t to, const Fingerprints& share) {
    processes.send(to, encode(share));
}

void append_share(ProcessTree& processes, std::size_t from, Fingerprints& share) {
    for (const RunFingerprint& rank : receive_value<Fingerprints>(processes, from)) share.push_back(rank);
}

/// The ranks follow the tables one by one, so that no process holds the costs of more than one unpacked.
void send_share(ProcessTree& processes, std::size_t to, ImportedShare& share) {
    const auto send = [&](const auto& value) { processes.send(to, encode(value)); };
    ProfilePart& part = share.part;
    Profile tables;
    std::move(part.tables).move_into(tables);
    send(tables);
    send(std::move(part.libraries).take());
    send(share.lacking);
    send(part.ranks.size());
    for (const RankId rank : part.ranks.ids()) {
        send(part.ranks[rank]);
        send(part.costs.get(rank));
    }
}

void append_share(ProcessTree& processes, std::size_t from, ImportedShare& share) {
    ProfilePart& part = share.part;
    const IdTranslation ids = part.tables.absorb(receive_value<Profile>(processes, from));
    part.libraries.add(receive_value<LoadedLibraries>(processes, from));
    share.lacking.merge(receive_value<decltype(share.lacking)>(processes, from));
    for (auto count = receive_value<std::size_t>(processes, from); count > 0; --count) {
        const RankId rank = part.add_rank(receive_value<RankFacts>(processes, from), ids);
        part.add_costs(rank, receive_value<RankCosts>(processes, from), ids);
    }
}

/// Rounds up, so that the root has the first rank however few there are.
RankSlice own_slice(const ProcessTree& processes, std::size_t count) {
    const auto start = [&](std::size_t process) {
        return (process * count + processes.size() - 1) / processes.size();
    };
    return {start(processes.self()), start(processes.self() + 1) - start(processes.self())};
}

/// The root has opened the inputs, so another process most likely fails for not seeing them.
Problem on_this_host(const Problem& problem) {
    return {.what = "on " + this_host() + ": " + problem.what,
            .cause = problem.cause,
            .remedy = problem.remedy + (problem.remedy.empty() ? "" : "\n") +
                      "if that node sees other files than the first, put the inputs on a shared file system"};
}

/// Every process does `work` for its own ranks, and the shares are joined on their way up the tree. Only the
/// root's result is whole. A failure takes the place of a share, so that nobody waits in vain.
template <class Share>
ShareOrFailure<Share> gather_shares(ProcessTree& processes, const ImportPlan& plan,
                                    const std::function<Share(RankSlice)>& work) {
    const std::optional<std::size_t> parent = processes.parent();
    Share share;
    std::optional<Problem> failure;
    try {
        const RankSlice slice = own_slice(processes, plan.rank_count());
        if (parent) require_visible(plan, slice);
        share = work(slice);
    } catch (const Error& error) {
        failure = parent ? on_this_host(error.problem()) : error.problem();
    }
    for (const std::size_t child : processes.children()) {
        auto below = receive_value<std::optional<Problem>>(processes, child);
        if (!below) append_share(processes, child, share);
        if (!failure) failure = std::move(below);
    }
    if (parent) processes.send(*parent, encode(failure));
    if (parent && !failure) send_share(processes, *parent, share);
    return {std::move(share), std::move(failure)};
}

ShareOrFailure<Fingerprints> gather_fingerprints(ProcessTree& processes, const ReadingTask& task) {
    return gather_shares<Fingerprints>(processes, task.plan, [&](RankSlice slice) {
        return fingerprint_ranks(task.plan, slice, task.jobs);
    });
}

std::map<std::string, std::string> find_lacking_code(const ProfilePart& part, ModuleStore& modules) {
    const auto is_unwound = [](const RankFacts& facts) {
        return facts.job.stack_source == StackSource::unwinding;
    };
    std::map<std::string, std::string> lacking;
    if (std::none_of(part.ranks.begin(), part.ranks.end(), is_unwound)) return lacking;
    for (const Module& module : part.tables.modules()) {
        if (unwindable_files(module, modules) == nullptr) lacking[module_identity(module)] = this_host();
    }
    return lacking;
}

void help_with_import(ProcessTree& processes, const ReadingTask& task) {
    gather_shares<ImportedShare>(processes, task.plan, [&](RankSlice slice) {
        ModuleStore modules{task.search};
        ImportedShare share{read_ranks(task.plan, slice, make_frame_unwinder(modules).get(), task.jobs)};
        share.lacking = find_lacking_code(share.part, modules);
        return share;
    });
}

/// Where a process lacked code that the root has, its stacks are cut shorter than the root's would be.
std::optional<Problem> find_needlessly_cut_stacks(const ImportedShare& all, ModuleStore& modules) {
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

}  // namespace

RankReading& RankReading::alone() {
    static RankReading reading;
    return reading;
}

template <class Work>
auto RankReading::run_everywhere(ReadingTask& task, Work work) {
    task.directory = std::filesystem::current_path();
    is_busy_ = true;
    pass_down(*processes_, task);
    auto [share, failure] = work();
    is_busy_ = false;
    if (failure) throw Error{*failure};
    return std::move(share);
}

RunFingerprint RankReading::fingerprint(const ImportPlan& plan, unsigned jobs) {
    const Run& run = plan.runs.front();
    if (processes_ == nullptr)
        return fingerprint_run(run, fingerprint_ranks(plan, {0, plan.rank_count()}, jobs));
    ReadingTask task{ReadingTask::Kind::fingerprint, plan, jobs};
    return fingerprint_run(run, run_everywhere(task, [&] { return gather_fingerprints(*processes_, task); }));
}

Imported RankReading::read(const ImportPlan& plan, ModuleStore& modules, unsigned jobs) {
    const auto read_here = [&](RankSlice slice) {
        return ImportedShare{
            read_ranks(plan, slice, make_frame_unwinder(modules).get(), jobs, modules.progress())};
    };
    if (processes_ != nullptr) {
        ReadingTask task{ReadingTask::Kind::import, plan, jobs, modules.search()};
        ImportedShare all =
            run_everywhere(task, [&] { return gather_shares<ImportedShare>(*processes_, plan, read_here); });
        const std::optional<Problem> problem = find_needlessly_cut_stacks(all, modules);
        if (!problem) return finish_import(plan, std::move(all.part));
        notify_(*problem);
    }
    return finish_import(plan, read_here({0, plan.rank_count()}).part);
}

bool RankReading::dismiss() {
    if (processes_ != nullptr && !is_busy_) pass_down(*processes_, {});
    return !is_busy_;
}

void help_with_reading(ProcessTree& processes) {
    while (true) {
        const auto task = receive_value<ReadingTask>(processes, processes.parent().value());
        pass_down(processes, task);
        if (task.kind == ReadingTask::Kind::stop) return;
        enter_directory(task.directory);
        if (task.kind == ReadingTask::Kind::fingerprint) gather_fingerprints(processes, task);
        if (task.kind == ReadingTask::Kind::import) help_with_import(processes, task);
    }
}

}  // namespace mpiprof
