#include "launcher/hosts/gather.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "resolver/elf/elf_file.hpp"
#include "wrappers/agent/node_storage.hpp"
#include "wrappers/agent/protocol.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/ranges.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/process_record.hpp"
#include "wrappers/rundir/rank_record.hpp"
#include "wrappers/system/descriptor.hpp"

namespace mpiprof {
namespace {

namespace fs = std::filesystem;

/// Marks the warnings in a run's record that a later `mpiprof gather` removes.
constexpr std::string_view retry_opening = "to try again: ";

std::string retry_remedy(const fs::path& run, const Route& route) {
    std::vector<std::string> words{"mpiprof", "gather"};
    if (route.remote_prefix) words.push_back("--remote-prefix=" + *route.remote_prefix);
    words.push_back(run);
    std::string remedy = std::string{retry_opening} + shell_line(words);
    const std::string on_nodes{route.line.dialect->advice.on_given_nodes};
    if (on_nodes.empty()) return remedy;
    return remedy + "\nin another allocation, add the job's nodes: " + shell_line(words) + ' ' + on_nodes;
}

/// The files that one host sends. They stay in a folder of their own until they are complete.
/// Every method throws an Error where they cannot be written.
class IncomingFiles {
public:
    IncomingFiles(const fs::path& run, SenderId sender)
        : folder_{run / ("incoming." + std::to_string(sender))} {}
    IncomingFiles(const IncomingFiles&) = delete;
    IncomingFiles& operator=(const IncomingFiles&) = delete;
    ~IncomingFiles() {
        std::error_code ignored;
        fs::remove_all(folder_, ignored);
    }

    /// Takes `file` and `data` messages, and returns false for any other.
    bool receive(const RecordLine& message) {
        if (message.key == "file") open_file(message.text(0));
        if (message.key != "data") return message.key == "file";
        const std::string bytes = message.text(0);
        for (std::string_view rest = bytes; !rest.empty();) {
            const ssize_t written = write(file_.get(), rest.data(), rest.size());
            if (written < 0) throw write_error(errno);
            rest.remove_prefix(static_cast<std::size_t>(written));
        }
        return true;
    }

    /// Writes the files received so far to the disk, and returns their folder.
    const fs::path& finish() {
        close_file();
        std::error_code error;
        fs::create_directories(folder_, error);
        if (error) throw write_error(error.value());
        return folder_;
    }

    /// Moves one of the files, or their folder, to its place. False where something is there already.
    bool deliver(const fs::path& received, const fs::path& place) const {
        std::error_code error;
        if (fs::exists(place, error)) return false;
        fs::create_directories(place.parent_path(), error);
        if (!error) fs::rename(received, place, error);
        if (error) throw write_error(error.value());
        return true;
    }

private:
    void open_file(const fs::path& name) {
        close_file();
        if (name.empty() || name.is_absolute() || std::find(name.begin(), name.end(), "..") != name.end()) {
            throw Error{{.what = "refused a file named " + name.string() +
                                 ", because it would be outside the run directory"}};
        }
        std::error_code reported_by_open;
        fs::create_directories((folder_ / name).parent_path(), reported_by_open);
        file_ =
            OwnedDescriptor{open((folder_ / name).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)};
        if (file_.get() < 0) throw write_error(errno);
    }

    /// The host's copy is removed next, so a full quota must be noticed now.
    void close_file() {
        if (file_.get() >= 0 && fsync(file_.get()) != 0 && errno != EINVAL) throw write_error(errno);
        file_ = OwnedDescriptor{};
    }

    Error write_error(int error) const {
        return Error{{.what = "its files cannot be written to " + folder_.parent_path().string() + ": " +
                              system_message(error)}};
    }

    fs::path folder_;
    OwnedDescriptor file_;
};

class RankGatherer {
public:
    RankGatherer(const fs::path& run, const RunRecord& record, const Route& route)
        : run_{run}, record_{record}, route_{route} {}

    AgentReplies fetch_states() { return fetch(agent_task::send_states, {}); }

    Gathering gather() {
        if (has_all_ranks()) return {};
        AgentReplies result = fetch(agent_task::send_ranks, {{{"except", {format_ranks(list_ranks(run_))}}}});
        if (result.damaged && !result.end.interrupt) result = fetch_one_by_one(result);
        if (!arrived_.empty() && !result.end.interrupt) remove_node_copies();

        Gathering gathering{.ranks = arrived_.size(), .end = result.end};
        if (!result.hosts_without_mpiprof.empty()) {
            gathering.uninstalled = missing_installation(route_, result);
        } else if (!has_all_ranks()) {
            gathering.failure = failure(result);
        }
        return gathering;
    }

private:
    /// Nothing where neither the line nor a rank tells the size of the job.
    std::optional<std::vector<RankNumber>> missing_ranks() const {
        const std::vector<RankNumber> present = list_ranks(run_);
        const auto start =
            present.empty() ? std::nullopt : read_rank_start(rank_folder(run_, present.front()));
        const auto size = start && start->size ? start->size : record_.size;
        if (!size) return std::nullopt;
        std::vector<RankNumber> missing;
        for (RankNumber rank = 0; rank < *size; ++rank) {
            if (!std::ranges::binary_search(present, rank)) missing.push_back(rank);
        }
        return missing;
    }

    bool has_all_ranks() const { return missing_ranks() == std::vector<RankNumber>{}; }

    AgentReplies fetch(std::string_view task, Record selection) {
        std::map<SenderId, IncomingFiles> incoming;
        AgentRequest request{.task = task,
                             .activity = "copying the ranks' files from the nodes",
                             .arguments = std::move(selection)};
        request.arguments.add_text("id", record_.id);
        request.on_message = [&](SenderId sender, const RecordLine& message) {
            IncomingFiles& files = incoming.try_emplace(sender, run_, sender).first->second;
            if (files.receive(message)) return;
            if (message.key == "folder") local_runs_[sender] = message.text(0);
            if (const auto rank = message.number<RankNumber>(0); rank && message.key == "rank")
                take(files, *rank);
        };
        return run_agents(route_, request);
    }

    void take(IncomingFiles& files, RankNumber rank) {
        const fs::path& received = files.finish();
        std::error_code ignored;
        // What the rank has copied out of a container.
        for (const fs::path& copy : fs::directory_iterator{saved_object_path(received, ""), ignored})
            files.deliver(copy, saved_object_path(run_, copy.filename().native()));
        fs::remove_all(saved_object_path(received, ""), ignored);
        if (files.deliver(received, rank_folder(run_, rank))) arrived_.push_back(rank);
        fs::remove_all(received, ignored);  // hosts that share a temporary folder send the same ranks
    }

    /// Slow, but no launcher damages the output of a single sender.
    AgentReplies fetch_one_by_one(AgentReplies result) {
        for (const RankNumber rank : missing_ranks().value_or(std::vector<RankNumber>{})) {
            result = fetch(agent_task::send_ranks, {{{"only", {std::to_string(rank)}}}});
            if (!result.is_complete()) break;
        }
        return result;
    }

    void remove_node_copies() const {
        AgentRequest request{.task = agent_task::remove_ranks, .activity = "removing the nodes' copies"};
        request.arguments.add_text("id", record_.id);
        request.arguments.add_text("ranks", format_ranks(arrived_));
        if (run_agents(route_, request).is_complete()) return;
        print_problem({.what = "the nodes' copies of the ranks' files could not be removed",
                       .remedy = "remove " + local_run_name(record_.id) + " from their $TMPDIR or /tmp"});
    }

    /// Nothing where every host has answered in full and the job failed: the missing ranks never started.
    std::optional<Problem> failure(const AgentReplies& result) const {
        std::vector<std::string> causes;
        for (const Problem& problem : result.problems()) causes.push_back(problem.what);
        if (!result.is_complete()) causes.push_back(result.why_incomplete());
        const bool job_failed = record_.exit_status.value_or(0) != 0;
        if (causes.empty() && job_failed && !gets_new_nodes(route_.line)) return std::nullopt;
        if (causes.empty()) causes.emplace_back("the hosts that the launcher reaches now do not have them");

        const auto missing = missing_ranks();
        return Problem{.what = "the files of " + (missing ? name_ranks(*missing) : "the ranks") +
                               " could not be copied from the nodes",
                       .cause = join(causes, "\n") + '\n' + where_files_are(result),
                       .remedy = retry_remedy(run_, route_)};
    }

    std::string where_files_are(const AgentReplies& result) const {
        std::vector<std::string> places;
        for (const auto& [sender, reply] : result.hosts) {
            const auto local_run = local_runs_.find(sender);
            if (local_run != local_runs_.end() && (!reply.done || !reply.problems.empty())) {
                places.push_back(reply.host + ':' + local_run->second);
            }
        }
        std::ranges::sort(places);
        if (!places.empty() && result.is_complete()) return "they are still in " + join(places, ", ");
        return "if those ranks ran, their files are still on their hosts, in " + local_run_name(record_.id) +
               " under $TMPDIR or /tmp";
    }

    fs::path run_;
    const RunRecord& record_;
    const Route& route_;
    std::vector<RankNumber> arrived_;
    std::map<SenderId, std::string> local_runs_;
};

/// In a larger job, only one rank is read for each program on each host.
constexpr std::size_t most_ranks_read = 1024;

struct NodeObject {
    std::string host;
    std::string path;
};

bool has_build_id(const fs::path& file, const std::string& build_id) {
    try {
        return ElfFile::open(file)->build_id() == build_id;
    } catch (const Error&) {
        return false;
    }
}

/// By build-id.
std::map<std::string, NodeObject> objects_of_other_hosts(const fs::path& run) {
    const std::string here = this_host();
    std::map<std::string, NodeObject> objects;
    std::set<std::pair<std::string, std::string>> seen;
    const std::vector<RankNumber> ranks = list_ranks(run);
    for (const RankNumber rank : ranks) {
        const auto start = read_rank_start(rank_folder(run, rank));
        if (!start || start->host == here) continue;
        if (!seen.emplace(start->host, start->program).second && ranks.size() > most_ranks_read) continue;
        for (const ProcessImage& image : read_process_images(rank_folder(run, rank))) {
            for (const Load& load : image.loads) {
                if (load.build_id.empty() || !load.path.starts_with('/')) continue;
                objects.try_emplace(load.build_id, NodeObject{start->host, load.path});
            }
        }
    }
    return objects;
}

}  // namespace

bool gets_new_nodes(const LaunchLine& line) {
    const std::string_view variable = line.dialect->allocation_variable;
    return !variable.empty() && !Environment::current().get(variable);
}

Gathering gather_ranks(const fs::path& run, const RunRecord& record, const Route& route) {
    return RankGatherer{run, record, route}.gather();
}

std::optional<Problem> gather_objects(const fs::path& run, const Route& route) {
    std::map<std::string, NodeObject> wanted = objects_of_other_hosts(run);
    std::erase_if(wanted, [&run](const auto& entry) {
        return has_build_id(entry.second.path, entry.first) ||
               has_build_id(saved_object_path(run, entry.first), entry.first);
    });
    if (wanted.empty()) return std::nullopt;

    std::map<SenderId, IncomingFiles> incoming;
    AgentRequest request{.task = agent_task::send_objects,
                         .activity = "fetching the libraries that only the nodes have"};
    for (const auto& [build_id, object] : wanted)
        request.arguments.add("object", {object.host, object.path, build_id});
    request.on_message = [&](SenderId sender, const RecordLine& message) {
        IncomingFiles& files = incoming.try_emplace(sender, run, sender).first->second;
        const std::string build_id = files.receive(message) ? "" : message.text(0);
        if (!wanted.contains(build_id)) return;
        // The file may have been rebuilt since it ran.
        const fs::path received = files.finish() / build_id;
        if (has_build_id(received, build_id)) files.deliver(received, saved_object_path(run, build_id));
    };
    const AgentReplies result = run_agents(route, request);
    const std::vector<Problem> problems = result.problems();
    if (result.is_complete() && problems.empty()) return std::nullopt;
    const NodeObject& example = wanted.begin()->second;
    return Problem{.what = "could not fetch " + count_of(wanted.size(), "file") +
                           " that only the nodes have, such as " + example.host + ':' + example.path +
                           "; their functions will have no names",
                   .cause = problems.empty() ? result.why_incomplete() : problems.front().what,
                   .remedy = retry_remedy(run, route)};
}

std::size_t gather_again(const fs::path& run, const Route& route) {
    RunRecord record = read_run_record(run);
    const Gathering gathering = gather_ranks(run, record, route);
    if (gathering.uninstalled) throw Error{*gathering.uninstalled};
    if (gathering.failure) throw Error{*gathering.failure};
    if (const auto failure = gather_objects(run, route)) throw Error{*failure};

    const auto is_obsolete = [](const Problem& warning) { return warning.remedy.starts_with(retry_opening); };
    if (std::erase_if(record.warnings, is_obsolete) > 0) write_run_record(run, record);
    return gathering.ranks;
}

std::vector<Problem> gather_states(const fs::path& run, const fs::path& view, const Route& route) {
    for (const fs::path& entry : fs::directory_iterator{fs::absolute(run)}) {
        if (entry.filename() != "ranks") fs::create_symlink(entry, view / entry.filename());
    }
    for (const RankNumber rank : list_ranks(run)) {
        fs::create_directories(rank_folder(view, rank).parent_path());
        fs::create_symlink(fs::absolute(rank_folder(run, rank)), rank_folder(view, rank));
    }
    const RunRecord record = read_run_record(run);
    const AgentReplies result = RankGatherer{view, record, route}.fetch_states();
    std::vector<Problem> problems = result.problems();
    if (!result.hosts_without_mpiprof.empty()) {
        problems.push_back(missing_installation(route, result));
    } else if (!result.is_complete()) {
        problems.push_back(
            {.what = "--launcher did not reach all hosts",
             .cause = result.why_incomplete(),
             .remedy = "give a line that starts a process on each of the job's hosts while the job runs"});
    } else if (std::optional<Problem> unnamed = gather_objects(view, route)) {
        unnamed->remedy = "try again";
        problems.push_back(*unnamed);
    }
    return problems;
}

std::vector<std::string> recorded_launch_line(const fs::path& run) {
    std::vector<std::string> words = read_run_record(run).command;
    if (!words.empty() && is_launcher_name(words.front())) return words;
    throw Error{{.what = "mpiprof started no launcher for " + run.string() +
                         ", so it has left nothing on other hosts",
                 .remedy = "mpiprof report " + shell_quote(run.string())}};
}

}  // namespace mpiprof
