#include "resolver/import/run/run_import.hpp"

#include <algorithm>
#include <map>

#include "resolver/import/profile_file.hpp"
#include "resolver/import/recorded_loads.hpp"
#include "resolver/import/run/rank_fate.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/mpi_record.hpp"
#include "wrappers/rundir/rank_record.hpp"

namespace mpiprof {
namespace {

/// The ranks know the job's size and tool better than the command line does.
RankStart first_profiled_start(const Run& run) {
    RankStart known{.size = run.record.size};
    for (const RankNumber rank : run.ranks) {
        std::vector<Problem> damage;
        const auto start = read_rank_start(rank_folder(run.folder, rank), &damage);
        if (!start || !damage.empty()) continue;
        if (start->size) known.size = start->size;
        if (start->skipped) continue;
        known.tool = start->tool;
        return known;
    }
    known.tool = run.record.tool;
    return known;
}

/// The first number in a name such as "cpu.prof.4711.2".
std::uint32_t pid_in_name(std::string_view name) {
    name.remove_prefix(std::min(name.size(), name.find_first_of("0123456789")));
    return parse_integer<std::uint32_t>(name.substr(0, name.find_first_not_of("0123456789"))).value_or(0);
}

bool writes_profiles(std::string_view tool) {
    if (tool == "cachegrind") return true;  // in callgrind's format
    return std::ranges::find(profile_formats(), tool, &ProfileFormat::tool) != profile_formats().end();
}

class RankReader {
public:
    RankReader(const Run& run, RankNumber number, Recording& recording)
        : run_{run}, folder_{rank_folder(run.folder, number)}, recording_{recording}, rank_{recording.rank} {}

    void read(const Unwinder* unwinder) {
        const std::optional<RankStart> start = read_records();
        if (!start) return note_absence();
        rank_.host = start->host;
        rank_.cpu_model = start->cpu.model;
        rank_.vector_bits = start->cpu.vector_bits;
        if (end_) take_end(*end_);
        rank_.fate = read_fate(folder_, end_, images_, recording_.tables, &damage_);
        read_mpi_timings();
        note_duplicates();
        if (start->skipped) {
            rank_.data = RankData::skipped;
        } else {
            const ReadOutcome outcome =
                read_profiles({.unwinder = unwinder, .images = images_, .boot_id = start->boot_id});
            name_tool(*start);
            judge(outcome, writes_profiles(recording_.job.tool));
        }
        for (Problem& problem : damage_) warn(std::move(problem));
    }

private:
    bool is_job_over() const { return run_.record.exit_status.has_value(); }

    void warn(Problem problem) { recording_.warnings.push_back(std::move(problem)); }

    /// Returns what is left of the rank's start; nothing where it never started.
    std::optional<RankStart> read_records() {
        // The end before the measurements: a rank that ends while they are read must not pass for complete.
        end_ = read_rank_end(folder_, &damage_);
        is_end_lost_ = !end_ && !damage_.empty();
        images_ = read_process_images(folder_);  // the census of libraries tells of their damage
        const std::size_t earlier_damage = damage_.size();
        if (auto start = read_rank_start(folder_, &damage_)) return start;
        if (!end_ && images_.empty() && damage_.empty()) return std::nullopt;
        if (damage_.size() == earlier_damage) note_lost_start(damage_);
        return RankStart{};
    }

    /// Without the rank's own word, the run's is better than the format of its files, which tools may share.
    void name_tool(const RankStart& start) {
        std::string& tool = recording_.job.tool;
        if (!start.tool.empty()) {
            tool = start.tool;
        } else if (tool.empty() || writes_profiles(run_.tool)) {
            tool = run_.tool;
        }
    }

    void note_absence() {
        rank_.data = RankData::missing;
        warn({.what = "left no data",
              .cause = is_job_over() ? "it never started, or its host does not share the run directory"
                                     : "it has not started yet, or its host does not share the run directory",
              .remedy = "look at the launcher's messages, and let -o name a folder that all hosts share"});
    }

    void note_duplicates() {
        if (read_rank_duplicates(folder_).empty()) return;
        warn({.what = "more than one process claimed this rank, and only the first is reported",
              .remedy = "give each job an output folder of its own"});
    }

    void take_end(const RankEnd& end) {
        rank_.exit_code = end.exit_code;
        rank_.signal = end.signal;
        rank_.wall_ns = end.wall_ns;
        rank_.cpu_ns = end.cpu_ns;
        if (end.unpaused) {
            rank_.wall_ns = end.unpaused->wall_ns;
            rank_.cpu_ns = end.unpaused->cpu_ns;
        }
        if (end.unpaused && end.unpaused->wall_ns > 0) {
            warn({.what = "measuring was paused for a part of the run, which all times and costs leave out",
                  .cause = "MPI_Pcontrol(0), mpiprof_pause() and --start-paused ask for that",
                  .remedy = "to measure all of it, whatever MPI_Pcontrol asks: --no-pause"});
        }
        if (end.failure) warn(*end.failure);
        for (const Problem& warning : end.warnings) warn(warning);
    }

    /// Damage costs only the timings.
    std::vector<TimedMpiCall> timed_calls() {
        try {
            return read_mpi_times(folder_, end_ ? std::optional{end_->wall_ns} : std::nullopt);
        } catch (const Error& error) {
            damage_.push_back(error.problem());
            return {};
        }
    }

    void read_mpi_timings() {
        std::map<std::uint32_t, AddressSpace> spaces;
        for (TimedMpiCall& call : timed_calls()) {
            const auto [entry, is_new] = spaces.try_emplace(call.pid);
            AddressSpace& space = entry->second;
            const ProcessImage* const image = is_new ? last_image(images_, call.pid) : nullptr;
            if (image != nullptr) space = recorded_address_space(*image);
            const RuntimeAddress site = call_site(ReturnAddress{call.return_address});
            const LocationId location =
                space.find(site) != nullptr ? space.locate(site, recording_.tables) : LocationId{};
            rank_.mpi_timings.push_back({std::move(call.function), location, call.calls, call.wall_ns});
        }
    }

    ReadOutcome read_profiles(ProfileSource source) {
        ReadOutcome outcome;
        for (const std::filesystem::path& file : list_profiles(folder_)) {
            // A process that became another program, or callgrind with a file for each thread, leaves an
            // empty one.
            std::error_code vanished;
            if (std::filesystem::file_size(file, vanished) == 0) continue;
            source.pid = pid_in_name(file.filename().native());
            read_profile_file(file, file.lexically_relative(run_.folder), source, recording_, outcome);
        }
        return outcome;
    }

    void judge(const ReadOutcome& outcome, bool expects_profile) {
        const bool has_costs = recording_.costs.count() != 0;
        const bool ended_well = end_ && end_->profile_complete;
        const bool files_whole =
            outcome.damaged == 0 && outcome.unreadable.empty() && (outcome.whole != 0 || !expects_profile);
        if (ended_well && files_whole) return;
        rank_.data = has_costs || !expects_profile ? RankData::partial : RankData::missing;

        if (!end_ && !is_end_lost_) {
            recording_.warnings.clear();  // of course its files are unfinished
            note_missing_end(has_costs);
            return;
        }
        for (const Problem& problem : outcome.unreadable)
            warn({"a profile cannot be read", problem.what, problem.remedy});
        if (!recording_.warnings.empty() || is_end_lost_) return;
        warn({.what = has_costs ? "the recording ended before the program did" : "the profiler left no data",
              .remedy = "look for its messages in the job's output and in the rank's folder under " +
                        shell_quote(run_.folder + "/ranks")});
    }

    void note_missing_end(bool has_costs) {
        const std::string state = has_costs ? "the data is partial" : "there is no data";
        if (is_job_over()) {
            warn({state + ": no end was recorded",
                  "it was killed with SIGKILL, its host or its disk failed, or it has outlived the launcher",
                  "let the batch system send SIGTERM some seconds ahead, as sbatch --signal=TERM@30 does"});
        } else {
            warn({state + " so far", "the job is still running, or it was killed together with mpiprof",
                  "if it is running, report again when it has ended"});
        }
    }

    const Run& run_;
    std::filesystem::path folder_;
    Recording& recording_;
    Rank& rank_;
    std::optional<RankEnd> end_;
    bool is_end_lost_ = false;  ///< it was recorded, and is damaged
    std::vector<ProcessImage> images_;
    std::vector<Problem> damage_;
};

}  // namespace

Run open_run(const std::string& folder) {
    Run run{folder, read_run_record(folder), list_ranks(folder), find_saved_copies(folder)};
    const RankStart start = first_profiled_start(run);
    run.tool = start.tool;
    const RankNumber size = start.size <= max_job_size ? start.size.value_or(0) : 0;
    std::erase_if(run.ranks, [&](RankNumber rank) { return rank < size; });
    run.ranks.insert(run.ranks.begin(), size, 0);
    for (RankNumber rank = 0; rank < size; ++rank) run.ranks[rank] = rank;
    return run;
}

Recording read_run_rank(const Run& run, RankNumber number, const Unwinder* unwinder) {
    Recording recording{.tables = Interner{&run.saved_copies}};
    try {
        RankReader{run, number, recording}.read(unwinder);
    } catch (const Error& error) {
        recording.rank.data = recording.costs.count() != 0 ? RankData::partial : RankData::missing;
        recording.warnings.push_back(
            {"a record cannot be read", error.problem().what, error.problem().remedy});
    }
    return recording;
}

}  // namespace mpiprof
