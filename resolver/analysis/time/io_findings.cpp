#include "resolver/analysis/time/io_findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "resolver/analysis/losses.hpp"
#include "resolver/analysis/time/job_delay.hpp"
#include "resolver/analysis/time/main_thread.hpp"
#include "resolver/import/kinds.hpp"
#include "resolver/import/run/resources.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// Below this size, a call costs more than its bytes.
constexpr std::int64_t small_transfer_bytes = 16 << 10;
constexpr std::int64_t many_transfers = 1000;

/// What the measurements show, and what to do about that.
struct Diagnosis {
    std::string evidence;
    std::string remedy;
};

std::int64_t time_doing(const MainThread& thread, Doing doing) {
    std::int64_t sum = 0;
    for (const RunningTime& time : thread.running) sum += time.doing == doing ? time.ns : 0;
    return sum;
}

std::optional<Diagnosis> diagnose_small_transfers(const FileTraffic& traffic) {
    const bool writes = traffic.writes >= traffic.reads;
    const std::int64_t calls = writes ? traffic.writes : traffic.reads;
    const std::int64_t bytes = writes ? traffic.written_bytes : traffic.read_bytes;
    if (calls < many_transfers || bytes / calls >= small_transfer_bytes) return std::nullopt;
    return Diagnosis{
        fmt::format("It makes {} {} of {} on average.", format_count(calls), writes ? "writes" : "reads",
                    format_size(static_cast<std::uint64_t>(bytes / calls))),
        writes
            ? "Collect the data in a buffer and write a megabyte or more at a time; do not flush after each piece."
            : "Read a megabyte or more at a time, or the whole file at once."};
}

/// `io_ns` is without the waiting for a core.
Diagnosis diagnose_io(const MainThread& thread, std::int64_t io_ns, const JobDelay& delay) {
    const WatchRecord& watch = thread.watch;
    const FileTraffic traffic = watch.traffic.value_or(FileTraffic{});
    const std::optional<Diagnosis> small = diagnose_small_transfers(traffic);
    const std::int64_t naming_ns = watch.waited(WaitReason::metadata) + time_doing(thread, Doing::naming);
    if (watch.waited(WaitReason::syncing) > std::max(io_ns / 4, watch.time.file_wait / 2)) {
        return {
            "It waits until what it has written is on the disk." + (small ? ' ' + small->evidence : ""),
            "Leave out O_SYNC, O_DSYNC and O_DIRECT, and call fsync at most once for each file. If that is so "
            "already, write less, or use a faster file system."};
    }
    if (naming_ns > io_ns / 2) {
        return {"Most of the time goes into opening, closing and looking up files.",
                "Keep the files open, and use a few large files instead of many small ones."};
    }
    if (time_doing(thread, Doing::formatting) > io_ns / 2) {
        return {"Most of the time goes into converting and copying values, and not into the disk.",
                "Read and write whole arrays in a binary format, such as unformatted Fortran or HDF5."};
    }
    if (watch.waited(WaitReason::paging) > io_ns / 2 && !watch.was_forbidden) {
        return {"It waits for pages of a mapped file, or of memory that was swapped out.",
                "Check that the job fits into memory; read a mapped file ahead with madvise(MADV_WILLNEED)."};
    }
    if (small) return *small;
    if (delay.ranks.size() == 1 && delay.all_ranks > 1) {
        return {
            "One rank does it all, and the others cannot go on meanwhile.",
            "Let every rank read and write its own part, with MPI-IO or parallel HDF5, or do it less often."};
    }
    return {
        "",
        traffic.read_bytes > traffic.written_bytes
            ? "Read the data once and keep it in memory, or put the files on a faster or node-local file system."
            : "Write less or less often, or put the files on a faster or node-local file system."};
}

std::string describe_longest_file(const WatchRecord& watch, std::int64_t io_ns) {
    if (watch.files.empty() || watch.files.front().ns < io_ns / 20) return "";
    return " The file that takes longest is " + printable(watch.files.front().path) + '.';
}

Finding io_finding(const Analysis& analysis, const MainThreads& threads, const JobDelay& delay) {
    const Rank& rank = analysis.profile.ranks[delay.worst];
    const MainThread thread =
        threads.of(rank, analysis.profile.costs.get(delay.worst)).value_or(MainThread{});
    Origins origins{analysis};
    for (const RunningTime& time : thread.running) {
        if (thread.part_of(time) == &WallTime::io)
            origins.add(locations_of(analysis.profile, time.stack), time.ns);
    }
    for (const WaitingTime& time : thread.waiting) {
        if (thread.part_of(time) == &WallTime::io) origins.add(thread.stack_of(time), time.ns);
    }
    const std::int64_t io_ns = divide_wall_time(thread, rank).io;
    Finding finding{.kind = "io", .lost_ns = delay.lost_ns, .ranks = delay.ranks};
    const auto [evidence, remedy] = diagnose_io(thread, io_ns - thread.watch.time.file_core_wait, delay);
    finding.problem = {
        .what =
            fmt::format("{} in I/O{}{}.{}{}", describe_loss(delay.lost_ns, job_wall_ns(analysis)),
                        describe_who(delay), origins.describe_longest(finding.function),
                        describe_longest_file(thread.watch, io_ns), evidence.empty() ? "" : ' ' + evidence),
        .remedy = remedy};
    return finding;
}

bool is_file_call(std::string_view name) {
    return name.starts_with("MPI_File_");
}

Diagnosis diagnose_mpi_io(const MpiTiming& longest, const FileTraffic& traffic) {
    if (longest.function == "MPI_File_sync")
        return {"", "Call MPI_File_sync only once, when the file is complete."};
    if (longest.function == "MPI_File_open" || longest.function == "MPI_File_close")
        return {"", "Keep the files open, and use a few large files instead of many small ones."};
    if (const std::optional<Diagnosis> small = diagnose_small_transfers(traffic)) {
        if (longest.function.find("_all") != std::string::npos) {
            return {
                small->evidence,
                "Move a megabyte or more in each call. If the program does, make MPI join the ranks' pieces: "
                "with the hint romio_cb_write=enable or romio_cb_read=enable, or in Open MPI with "
                "OMPI_MCA_fcoll=vulcan."};
        }
        return {
            small->evidence,
            "Move a megabyte or more in each call: describe all pieces in one file view, and use the collective "
            "calls, whose names end in _all."};
    }
    return {
        "",
        "Move less data or do it less often, or stripe the file over more servers (Lustre: lfs setstripe)."};
}

Finding mpi_io_finding(const Analysis& analysis, const JobDelay& delay) {
    const Rank& rank = analysis.profile.ranks[delay.worst];
    std::vector<MpiTiming> timings = tallies_of(rank, mpi_tallies);
    std::erase_if(timings, [](const MpiTiming& timing) { return !is_file_call(timing.function); });
    const MpiTiming longest = std::ranges::max(timings, {}, &MpiTiming::wall_ns);
    Finding finding{.kind = "io", .lost_ns = delay.lost_ns, .ranks = delay.ranks};
    std::string place;
    if (longest.call_site) {
        const Frame& site = analysis.symbols.locations[longest.call_site].frames.front();
        const std::string source = short_source(analysis.symbols, site.file, site.line);
        finding.function = analysis.symbols.functions[site.function].name;
        place = source.empty() ? " in " + shorten_name(marked_name(analysis.symbols, site.function), 60)
                               : " at " + source;
    }
    const WatchRecord watch = watch_of(rank).value_or(WatchRecord{});
    const auto [evidence, remedy] = diagnose_mpi_io(longest, watch.traffic.value_or(FileTraffic{}));
    finding.problem = {
        .what = fmt::format("{} in MPI-IO{}. The call that takes longest is {}{}.{}",
                            describe_loss(delay.lost_ns, job_wall_ns(analysis)), describe_who(delay),
                            longest.function, place, evidence.empty() ? "" : ' ' + evidence),
        .remedy = remedy};
    return finding;
}

/// Whether it waits for a mutex or for a lock on a file, and not for another thread's result.
bool is_contention(const Analysis& analysis, const std::vector<LocationId>& stack) {
    return std::ranges::any_of(stack, [&](LocationId location) {
        if (!location) return false;
        const FunctionId function = analysis.symbols.locations[location].frames.back().function;
        const std::string& name = analysis.symbols.functions[function].name;
        const auto has = [&](std::string_view word) { return name.find(word) != std::string::npos; };
        return analysis.summary.roles[function] == Role::system &&
               std::ranges::any_of(
                   std::array<std::string_view, 5>{"mutex_", "rwlock_", "flock", "fcntl", "lockf"}, has);
    });
}

/// On a crowded host, they spend much of their time waiting for a core.
bool has_busy_threads(const Rank& rank, const WatchRecord& watch) {
    if (!rank.cpu_ns) return true;
    const std::int64_t running_ns = *rank.cpu_ns - watch.cpu_ns;
    // This is of the thread that waited longest, which may be the main one, in MPI.
    const bool are_crowded =
        placement_of(rank).value_or(CorePlacement{}).wait_ns - watch.time.core_wait > running_ns;
    return running_ns > watch.time.blocked / (are_crowded ? 20 : 4);
}

/// Whether the main thread sleeps, or waits for a pipe, mostly while other threads work. Those that spin in
/// OpenMP or MPI do no work.
bool sleeps_beside_workers(const Analysis& analysis, const MainThreads& threads, RankId id,
                           const WatchRecord& watch) {
    const std::int64_t half_ns = (watch.time.blocked - watch.waited(WaitReason::lock)) / 2;
    std::int64_t beside_ns = watch.beside_threads_ns;
    if (beside_ns <= half_ns) return false;
    for (const Stream& stream : analysis.profile.costs.get(id)) {
        if (stream.tid == stream.pid) continue;
        for (const StackCost& entry : stream.stacks) {
            if (entry.metric == MetricId{0} && analysis.profile.metrics[entry.metric].unit == "ns" &&
                threads.cause_at(entry.stack).activity != Activity::compute)
                beside_ns -= entry.cost;
        }
    }
    return beside_ns > half_ns;
}

/// The waits that cost the rank something. A main thread may well wait while its other threads do the work.
std::vector<WaitingTime> idle_waits(const Analysis& analysis, const MainThreads& threads, RankId id,
                                    const MainThread& thread) {
    const WatchRecord& watch = thread.watch;
    const bool has_workers = has_busy_threads(analysis.profile.ranks[id], watch);
    const bool leaves_work_to_them =
        has_workers && (watch.was_forbidden || sleeps_beside_workers(analysis, threads, id, watch));
    std::vector<WaitingTime> waits = thread.waiting;
    std::erase_if(waits, [&](const WaitingTime& wait) {
        if (thread.part_of(wait) != &WallTime::blocked) return true;
        if (wait.state == ThreadState::lock)
            return has_workers && !is_contention(analysis, thread.stack_of(wait));
        return leaves_work_to_them;
    });
    return waits;
}

Diagnosis diagnose_blocking(ThreadState state, const WatchRecord& watch) {
    if (state == ThreadState::sleep)
        return {"sleeping", "Take the sleep out, or wait for the event itself instead of for a fixed time."};
    if (state == ThreadState::lock) {
        return {
            "waiting for a lock or for another thread",
            "Hold the lock for a shorter time, or give each thread data of its own; mpiprof stacks shows what the other threads do."};
    }
    if (state == ThreadState::child) {
        return {"waiting for a child process",
                "Do that work inside the program, or go on computing while the child runs."};
    }
    const std::int64_t others_ns = watch.waited(WaitReason::channel) + watch.waited(WaitReason::stopped) +
                                   watch.waited(WaitReason::other);
    if (watch.waited(WaitReason::stopped) > others_ns / 2) {
        return {"while the program was stopped",
                "A signal, a debugger or py-spy --native did that. Measure a run that is not suspended."};
    }
    if (watch.waited(WaitReason::channel) > others_ns / 2) {
        return {
            "waiting for a pipe, a socket or a terminal",
            "See why the other end is slow. If it is the program's output, print less, or write it to a file."};
    }
    return {"while the main thread is blocked", "See what it waits for with --tool=strace."};
}

Finding blocked_finding(const Analysis& analysis, const MainThreads& threads, const JobDelay& delay) {
    const Rank& rank = analysis.profile.ranks[delay.worst];
    const MainThread thread = threads.of(rank, {}).value_or(MainThread{});
    const std::vector<WaitingTime> waits = idle_waits(analysis, threads, delay.worst, thread);
    std::map<ThreadState, std::int64_t> by_state;
    std::int64_t total_ns = 0;
    for (const WaitingTime& wait : waits) {
        by_state[wait.state] += wait.ns;
        total_ns += wait.ns;
    }
    const auto [state, ns] =
        *std::ranges::max_element(by_state, {}, [](const auto& entry) { return entry.second; });
    Origins origins{analysis};
    for (const WaitingTime& wait : waits) {
        if (wait.state == state) origins.add(thread.stack_of(wait), wait.ns);
    }
    Finding finding{.kind = "blocked", .lost_ns = delay.lost_ns, .ranks = delay.ranks};
    const auto [activity, remedy] = diagnose_blocking(state, thread.watch);
    finding.problem = {
        .what = fmt::format("{} {}{}{}{}.", describe_loss(delay.lost_ns, job_wall_ns(analysis)),
                            ns > total_ns / 10 * 9 ? "" : "while blocked, mainly ", activity,
                            describe_who(delay), origins.describe_longest(finding.function)),
        .remedy = remedy};
    return finding;
}

}  // namespace

bool uses_mpi_io(const Summary& summary) {
    return std::ranges::any_of(summary.mpi_calls, is_file_call, &MpiCall::name);
}

std::int64_t mpi_io_ns(const Rank& rank) {
    constexpr std::int64_t most_ns_per_byte = 10;
    constexpr std::int64_t most_ns_per_call = 200'000;
    std::int64_t ns = 0;
    for (const MpiTiming& timing : tallies_of(rank, mpi_tallies))
        ns += is_file_call(timing.function) ? timing.wall_ns : 0;
    const WatchRecord watch = watch_of(rank).value_or(WatchRecord{});
    const auto [read_bytes, written_bytes, reads, writes] = watch.traffic.value_or(FileTraffic{});
    const auto work_ns = [ns](std::int64_t count, std::int64_t each_ns) {
        return std::min(count, ns / each_ns + 1) * each_ns;
    };
    return std::min(ns, watch.mpi_file_wait_ns + work_ns(read_bytes + written_bytes, most_ns_per_byte) +
                            work_ns(reads + writes, most_ns_per_call));
}

std::vector<Finding> find_io_and_blocking(const Analysis& analysis) {
    std::vector<Finding> findings;
    const auto in_mpi_io = [&](const RankCost& row) { return mpi_io_ns(analysis.profile.ranks[row.rank]); };
    if (const auto delay =
            uses_mpi_io(analysis.summary) ? find_delay(analysis, in_mpi_io, Spent::inside_mpi) : std::nullopt)
        findings.push_back(mpi_io_finding(analysis, *delay));

    if (std::optional<Finding> finding = find_text_conversion(analysis))
        findings.push_back(std::move(*finding));

    const std::int64_t wall_ns = job_wall_ns(analysis);
    const auto is_notable = [&](const RankCost& row) {
        return row.is_watched && row.wall &&
               is_worth_a_finding(std::max(row.wall->io, row.wall->blocked), wall_ns);
    };
    if (std::ranges::none_of(analysis.summary.ranks, is_notable)) return findings;

    const MainThreads threads{
        {analysis.profile, analysis.symbols, analysis.view, {}, analysis.summary.roles}};
    const auto idle_ns = [&](const RankCost& row) {
        const Rank& rank = analysis.profile.ranks[row.rank];
        std::int64_t sum = 0;
        for (const WaitingTime& wait :
             idle_waits(analysis, threads, row.rank, threads.of(rank, {}).value_or(MainThread{})))
            sum += wait.ns;
        return std::min(sum, row.wall.value_or(WallTime{}).blocked);
    };
    if (const auto delay =
            find_delay(analysis, [](const RankCost& row) { return row.wall.value_or(WallTime{}).io; }))
        findings.push_back(io_finding(analysis, threads, *delay));
    if (const auto delay = find_delay(analysis, idle_ns))
        findings.push_back(blocked_finding(analysis, threads, *delay));
    return findings;
}

}  // namespace mpiprof
