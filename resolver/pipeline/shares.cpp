#include "resolver/pipeline/shares.hpp"

#include <filesystem>

#include "resolver/unwind/frame_unwinder.hpp"
#include "resolver/unwind/module_frames.hpp"
#include "wrappers/message/this_host.hpp"
#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/run_record.hpp"

namespace mpiprof {
namespace {

using Fingerprints = std::vector<RunFingerprint>;

/// The root has opened the inputs, so a member most likely fails for not seeing them.
Problem member_problem(const Problem& problem) {
    return {.what = "on " + this_host() + ": " + problem.what,
            .cause = problem.cause,
            .remedy = problem.remedy + (problem.remedy.empty() ? "" : "\n") +
                      "if that node sees other files than the first, put the inputs on a shared file system"};
}

struct Slice {
    std::size_t first = 0;
    std::size_t count = 0;
};

/// Rounds up, so that the root has the first rank however few there are.
Slice own_slice(const Team& team, std::size_t count) {
    const auto start = [&](std::size_t member) { return (member * count + team.size() - 1) / team.size(); };
    return {start(team.self()), start(team.self() + 1) - start(team.self())};
}

/// A folder that only the root sees must not pass for a rank without data.
std::span<const RankNumber> own_ranks(const Team& team, const TeamTask& task) {
    const std::string& run = task.inputs.runs.front();
    const auto [first, count] = own_slice(team, task.listed_ranks.size());
    const std::span<const RankNumber> ranks = std::span{task.listed_ranks}.subspan(first, count);
    read_run_record(run);
    for (const RankNumber rank : ranks) {
        std::error_code unreadable;
        if (!std::filesystem::is_directory(rank_folder(run, rank), unreadable))
            throw Error{{.what = "cannot read " + rank_folder(run, rank).string()}};
    }
    return ranks;
}

void send_share(Team& team, std::size_t to, const auto& share) {
    send_value(team, to, share);
}

void append_share(Team& team, std::size_t from, Fingerprints& share) {
    for (const RunFingerprint& rank : receive_value<Fingerprints>(team, from)) share.push_back(rank);
}

void append_share(Team& team, std::size_t from, LibraryCensus& share) {
    append_census(share, receive_value<LibraryCensus>(team, from));
}

/// The ranks follow the tables one by one, so that no member holds more than one of them unpacked.
void send_share(Team& team, std::size_t to, ImportedShare& share) {
    ProfilePart& part = share.part;
    Profile tables;
    std::move(part.tables).move_into(tables);
    send_value(team, to, tables);
    send_value(team, to, share.lacking);
    send_value(team, to, part.ranks.size());
    for (const RankId rank : part.ranks.ids()) {
        send_value(team, to, part.ranks[rank]);
        send_value(team, to, part.costs.get(rank));
    }
}

void append_share(Team& team, std::size_t from, ImportedShare& share) {
    const IdTranslation ids = share.part.tables.absorb(receive_value<Profile>(team, from));
    share.lacking.merge(receive_value<decltype(share.lacking)>(team, from));
    for (auto count = receive_value<std::size_t>(team, from); count > 0; --count) {
        const RankId rank = share.part.add_rank(receive_value<RankFacts>(team, from), ids);
        share.part.add_costs(rank, receive_value<RankCosts>(team, from), ids);
    }
}

/// A failure of `work` takes the place of a share, so that every member still hears what it waits for.
template <class Share>
TeamResult<Share> reduce_in_tree(Team& team, const std::function<Share()>& work) {
    Share share;
    std::optional<Problem> failure;
    try {
        share = work();
    } catch (const Error& error) {
        failure = team.parent() ? member_problem(error.problem()) : error.problem();
    }
    for (const std::size_t child : team.children()) {
        auto below = receive_value<std::optional<Problem>>(team, child);
        if (!below) append_share(team, child, share);
        if (!failure) failure = std::move(below);
    }
    const std::optional<std::size_t> parent = team.parent();
    if (parent) send_value(team, *parent, failure);
    if (parent && !failure) send_share(team, *parent, share);
    return {std::move(share), std::move(failure)};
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

}  // namespace

TeamResult<Fingerprints> fingerprint_together(Team& team, const TeamTask& task) {
    return reduce_in_tree<Fingerprints>(
        team, [&] { return fingerprint_ranks(task.inputs.runs.front(), own_ranks(team, task), task.jobs); });
}

TeamResult<LibraryCensus> census_together(Team& team, const TeamTask& task) {
    return reduce_in_tree<LibraryCensus>(
        team, [&] { return read_census_part(task.inputs.runs.front(), own_ranks(team, task), task.jobs); });
}

TeamResult<ImportedShare> import_together(Team& team, const TeamTask& task, const Importer& importer,
                                          ModuleStore& modules) {
    return reduce_in_tree<ImportedShare>(team, [&] {
        if (importer.rank_count() != task.rank_count) throw Error{{.what = "the inputs hold other ranks"}};
        const auto [first, count] = own_slice(team, task.rank_count);
        if (team.parent()) importer.require_files(first, count);
        ImportedShare share{importer.read(first, count, make_frame_unwinder(modules).get(), task.jobs)};
        if (team.parent()) share.lacking = find_lacking_code(share.part, modules);
        return share;
    });
}

void fail_import_together(Team& team, const Problem& problem) {
    reduce_in_tree<ImportedShare>(team, [&]() -> ImportedShare { throw Error{problem}; });
}

}  // namespace mpiprof
