// mpiprof-agent: does on a host what mpiprof asks before and after a job. protocol.hpp describes the tasks.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <exception>
#include <fstream>
#include <thread>

#include "wrappers/agent/node_storage.hpp"
#include "wrappers/agent/protocol.hpp"
#include "wrappers/agent/survey.hpp"
#include "wrappers/loader/loader_setup.hpp"
#include "wrappers/message/ranges.hpp"
#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/plan.hpp"
#include "wrappers/rundir/rank_identity.hpp"
#include "wrappers/rundir/rank_record.hpp"
#include "wrappers/rundir/rank_state.hpp"

namespace mpiprof {
namespace {

namespace fs = std::filesystem;

/// For a list that is empty when it names no rank.
bool is_listed(const std::string& list, RankNumber rank) {
    return !list.empty() && RankSelection::parse(list).contains(rank);
}

void send_rank(const fs::path& local_run, RankNumber rank, Reply& reply) {
    const fs::path folder = rank_folder(local_run, rank);
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator{folder}) {
        // A link would mean nothing on another host.
        if (!entry.is_symlink() && entry.is_regular_file()) {
            reply.send_file(entry, entry.path().lexically_relative(folder));
        }
    }
    reply.send("rank", {std::to_string(rank)});
}

void send_ranks(const Record& request, Reply& reply) {
    const auto local_run = find_local_run(request.text("id"));
    if (!local_run) return;
    reply.send("folder", {*local_run});
    if (!await_idle_local_run(*local_run)) throw Error{{.what = "ranks of this job are still running"}};
    const std::string only = request.text("only");
    for (const RankNumber rank : list_ranks(*local_run)) {
        if (only.empty() ? !is_listed(request.text("except"), rank) : is_listed(only, rank)) {
            send_rank(*local_run, rank, reply);
        }
    }
}

void send_states(const Record& request, Reply& reply) {
    const auto local_run = find_local_run(request.text("id"));
    const std::vector<RankNumber> ranks = local_run ? list_ranks(*local_run) : std::vector<RankNumber>{};
    if (!local_run || ranks.empty()) return;
    std::ofstream{run_record_path(*local_run), std::ios::app}.close();  // only its time matters here
    const std::optional<std::int64_t> request_ns = request_states(*local_run);
    const auto size = read_rank_start(rank_folder(*local_run, ranks.front())).value_or(RankStart{}).size;
    const auto deadline = std::chrono::steady_clock::now() + time_for_answers(size.value_or(1));
    for (const RankNumber rank : ranks) {
        while (!has_answered(*local_run, rank, request_ns.value_or(INT64_MAX))) {
            if (std::chrono::steady_clock::now() > deadline) {
                reply.send_problem({.what = "a rank did not answer, so its stack is that of its last flush",
                                    .remedy = "try again"});
                break;
            }
            std::this_thread::sleep_for(std::chrono::milliseconds{100});
        }
        for (const fs::path& file : RankFolder{rank_folder(*local_run, rank)}.files("", ".txt"))
            reply.send_file(file, file.filename());
        reply.send("rank", {std::to_string(rank)});
    }
}

void remove_ranks(const Record& request, Reply& /*reply*/) {
    const auto local_run = find_local_run(request.text("id"));
    if (!local_run) return;
    std::error_code ignored;  // hosts that share their temporary folder remove the same files
    for (const RankNumber rank : list_ranks(*local_run)) {
        if (is_listed(request.text("ranks"), rank)) fs::remove_all(rank_folder(*local_run, rank), ignored);
    }
    if (list_ranks(*local_run).empty()) fs::remove_all(*local_run, ignored);
}

void send_objects(const Record& request, Reply& reply) {
    for (const RecordLine& line : request.lines) {
        if (line.key != "object" || line.text(0) != this_host()) continue;
        if (access(line.text(1).c_str(), R_OK) != 0) continue;  // the report says what it could not name
        reply.send_file(line.text(1), line.text(2));
        reply.send("object", {line.text(2)});
    }
}

void check_libraries(const Record& request, Reply& reply) {
    for (const Problem& problem : check_forced_files(read_loader_plan(request))) reply.send_problem(problem);
}

struct Task {
    std::string_view name;
    void (*run)(const Record& request, Reply& reply);                           ///< once on each host
    void (*run_on_each)(const RankIdentity& identity, Reply& reply) = nullptr;  ///< in every process
};

constexpr std::array tasks{
    Task{agent_task::check_libraries, check_libraries}, Task{agent_task::send_ranks, send_ranks},
    Task{agent_task::remove_ranks, remove_ranks},       Task{agent_task::send_objects, send_objects},
    Task{agent_task::send_states, send_states},         Task{agent_task::survey, survey_host, survey_rank},
};

/// Returns whether this process has anything to do. Else it stays silent.
bool run_task(const Record& request, Reply& reply) {
    const auto* const task = std::ranges::find(tasks, request.text("task"), &Task::name);
    if (task == tasks.end()) throw Error{{.what = "unknown task " + request.text("task")}};
    const RankIdentity identity = identify_own_rank(request.texts("rank_variables"));
    const bool is_first_on_host = identity.local_rank.value_or(0) == 0;
    if (!is_first_on_host && task->run_on_each == nullptr) return false;
    reply.send("host", {this_host()});
    if (task->run_on_each != nullptr) task->run_on_each(identity, reply);
    if (is_first_on_host) task->run(request, reply);
    return true;
}

void reply_to(std::string_view word) {
    Reply reply;
    const auto give_up = [&reply](const Problem& problem) {
        reply.send("host", {this_host()});
        reply.send_problem(problem);
    };
    try {
        if (!run_task(decode_record(word), reply)) return;
    } catch (const Error& error) {
        give_up(error.problem());
    } catch (const std::exception& error) {
        give_up({.what = error.what()});
    }
    reply.send("done");
}

}  // namespace
}  // namespace mpiprof

int main(int argc, char** argv) {
    using namespace mpiprof;
    if (argc != 2) {
        print_problem({.what = "mpiprof-agent is an internal program, which mpiprof starts",
                       .remedy = "see: mpiprof --help"});
        return exit_status::usage;
    }
    // Problems are part of the reply. Any status but 0 would make the launcher end the other hosts' agents.
    reply_to(argv[1]);
    return 0;
}
