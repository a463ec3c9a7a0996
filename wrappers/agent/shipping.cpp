#include "wrappers/agent/shipping.hpp"

#include <unistd.h>

#include "wrappers/agent/spool.hpp"
#include "wrappers/message/this_host.hpp"
#include "wrappers/rundir/layout.hpp"

namespace mpiprof {
namespace {

namespace fs = std::filesystem;

/// For a list that is empty when it names no rank.
bool is_listed(const std::string& list, RankNumber rank) {
    return !list.empty() && RankSelection::parse(list).contains(rank);
}

void send_rank(const fs::path& spool, RankNumber rank, Answer& answer) {
    const fs::path folder = rank_folder(spool, rank);
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator{folder}) {
        // A link would mean nothing on another host.
        if (!entry.is_symlink() && entry.is_regular_file()) {
            answer.send_file(entry, entry.path().lexically_relative(folder));
        }
    }
    answer.say("rank", {std::to_string(rank)});
}

}  // namespace

void send_ranks(const Record& order, Answer& answer) {
    const auto spool = find_spool(order.text("id"));
    if (!spool) return;
    answer.say("spool", {*spool});
    if (!await_idle_spool(*spool)) throw Error{{.what = "ranks of this job are still running"}};
    const std::string only = order.text("only");
    for (const RankNumber rank : list_ranks(*spool)) {
        if (only.empty() ? !is_listed(order.text("except"), rank) : is_listed(only, rank)) {
            send_rank(*spool, rank, answer);
        }
    }
}

void discard_ranks(const Record& order, Answer& /*answer*/) {
    const auto spool = find_spool(order.text("id"));
    if (!spool) return;
    std::error_code ignored;  // hosts that share their temporary folder remove the same files
    for (const RankNumber rank : list_ranks(*spool)) {
        if (is_listed(order.text("ranks"), rank)) fs::remove_all(rank_folder(*spool, rank), ignored);
    }
    if (list_ranks(*spool).empty()) fs::remove_all(*spool, ignored);
}

void send_objects(const Record& order, Answer& answer) {
    for (const RecordLine& line : order.lines) {
        if (line.key != "object" || line.text(0) != this_host()) continue;
        if (access(line.text(1).c_str(), R_OK) != 0) continue;  // the report says what it could not name
        answer.send_file(line.text(1), line.text(2));
        answer.say("object", {line.text(2)});
    }
}

}  // namespace mpiprof
