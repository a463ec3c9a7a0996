#include "launcher/hosts/gather.hpp"
#include "launcher/hosts/inbox.hpp"
#include "resolver/elf/elf_file.hpp"
#include "wrappers/agent/errands.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/this_host.hpp"
#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/process_record.hpp"
#include "wrappers/rundir/rank_record.hpp"

namespace mpiprof {
namespace {

/// In a larger job, one rank speaks for the others of its program on its host.
constexpr std::size_t most_ranks_read = 1024;

struct NodeObject {
    std::string host;
    std::string path;
};

bool has_build_id(const std::filesystem::path& file, const std::string& build_id) {
    try {
        return ElfFile::open(file)->build_id() == build_id;
    } catch (const Error&) {
        return false;
    }
}

/// By build-id.
std::map<std::string, NodeObject> objects_of_other_hosts(const std::filesystem::path& run) {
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

std::optional<Problem> gather_objects(const std::filesystem::path& run, const Route& route) {
    std::map<std::string, NodeObject> wanted = objects_of_other_hosts(run);
    std::erase_if(wanted, [&run](const auto& entry) {
        return has_build_id(entry.second.path, entry.first) ||
               has_build_id(saved_object_path(run, entry.first), entry.first);
    });
    if (wanted.empty()) return std::nullopt;

    std::map<SpeakerId, Inbox> inboxes;
    Errand errand{.name = errand::send_objects,
                  .activity = "fetching the libraries that only the nodes have"};
    for (const auto& [build_id, object] : wanted)
        errand.order.add("object", {object.host, object.path, build_id});
    errand.listen = [&](SpeakerId speaker, const RecordLine& message) {
        Inbox& inbox = inboxes.try_emplace(speaker, run, speaker).first->second;
        const std::string build_id = inbox.receive(message) ? "" : message.text(0);
        if (!wanted.contains(build_id)) return;
        // The file may have been rebuilt since it ran.
        const std::filesystem::path received = inbox.finish() / build_id;
        if (has_build_id(received, build_id)) inbox.deliver(received, saved_object_path(run, build_id));
    };
    const ErrandResult result = run_errand(route, errand);
    const std::vector<Problem> problems = result.problems();
    if (result.heard_all() && problems.empty()) return std::nullopt;
    const NodeObject& example = wanted.begin()->second;
    return Problem{.what = "could not fetch " + count_of(wanted.size(), "file") +
                           " that only the nodes have, such as " + example.host + ':' + example.path +
                           "; such code stays unnamed",
                   .cause = problems.empty() ? result.why_unheard() : problems.front().what,
                   .remedy = retry_remedy(run, route)};
}

}  // namespace mpiprof
