#include "resolver/import/run/run_import.hpp"

#include <libdeflate.h>

#include <algorithm>
#include <map>

#include "resolver/import/kinds.hpp"
#include "resolver/import/profile_file.hpp"
#include "resolver/import/recorded_loads.hpp"
#include "resolver/import/run/measured.hpp"
#include "resolver/import/run/mpi_kinds.hpp"
#include "resolver/import/run/patch_kinds.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/rank_record.hpp"
#include "wrappers/rundir/spawn_record.hpp"

namespace mpiprof {
namespace {

/// The ranks know the job's size and tool better than the command line does.
RankStart first_profiled_start(const Run& run) {
    RankStart known{.size = run.record.size};
    for (const RankNumber rank : run.ranks_with_folder) {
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
    return tool_info(tool).output == ToolOutput::profile;
}

void add_to_fingerprint(RunFingerprint& fingerprint, const std::string& name, std::uint64_t size) {
    const std::string line = name + ' ' + std::to_string(size) + '\n';
    fingerprint.size += size;
    fingerprint.hash = libdeflate_crc32(fingerprint.hash, line.data(), line.size());
}

std::uint64_t size_or_zero(const std::filesystem::path& file) {
    std::error_code no_file;
    const std::uintmax_t size = std::filesystem::file_size(file, no_file);
    return no_file ? 0 : size;
}

class RankReader {
public:
    RankReader(const Run& run, RankNumber number, Recording& recording)
        : run_{run},
          folder_{RankFolder::listed(rank_folder(run.folder, number))},
          recording_{recording},
          rank_{recording.rank} {
        rank_.number = number;
    }

    void read(const Unwinder* unwinder, bool reads_costs) {
        if (!run_.has_folder(rank_.number)) return note_absence();
        recording_.fingerprint = fingerprint_folder(folder_);
        records_ = read_rank_records(folder_);
        recording_.libraries = libraries_of_rank(rank_.number, records_, run_.expected);
        rank_.spawned_by = read_parent(folder_);
        const std::optional<RankStart> start = what_is_left_of_start();
        if (!start) return note_absence();

        rank_.host = start->host;
        rank_.cpu_model = start->cpu.model;
        rank_.vector_bits = start->cpu.vector_bits;
        if (records_.end) take_end(*records_.end);
        if (auto crash = read_crash(folder_, records_, recording_.tables, &damage_))
            rank_.snapshots.push_back(std::move(*crash));
        read_mpi_timings();
        for (const TimedLoop& loop : read_timed_loops(folder_, &damage_))
            add_tally(rank_, loop_tallies, loop);
        note_duplicates();
        if (start->skipped) {
            rank_.data = RankData::skipped;
            ReadOutcome of_state;
            read_measurements(*start, false, of_state);
        } else {
            ReadOutcome outcome = read_tool_files(
                {.unwinder = unwinder, .images = records_.images, .boot_id = start->boot_id}, reads_costs);
            read_measurements(*start, reads_costs, outcome);
            name_tool(*start);
            judge(outcome, writes_profiles(recording_.job.tool));
        }
        for (Problem& problem : damage_) warn(std::move(problem));
    }

private:
    bool is_job_over() const { return run_.record.exit_status.has_value(); }
    bool is_end_damaged() const { return !records_.end && !records_.end_damage.empty(); }

    void warn(Problem problem) { recording_.warnings.push_back(std::move(problem)); }

    /// Nothing where the rank never started. Damage to the records of loads is reported with the libraries.
    std::optional<RankStart> what_is_left_of_start() {
        damage_ = records_.end_damage;
        damage_.insert(damage_.end(), records_.start_damage.begin(), records_.start_damage.end());
        if (records_.start) return records_.start;
        if (!records_.end && records_.images.empty() && damage_.empty()) return std::nullopt;
        if (records_.start_damage.empty()) note_lost_start(damage_);
        return RankStart{};
    }

    /// If the rank's own record is lost, the run names the tool better than a file's format, which tools may
    /// share.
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
              .remedy = "look at the launcher's messages, and give -o a folder that all hosts share"});
    }

    void note_duplicates() {
        if (read_rank_duplicates(folder_).empty()) return;
        warn({.what = "more than one process claimed this rank, and only the first is reported",
              .remedy = "give each job an output folder of its own"});
    }

    void take_end(const RankEnd& end) {
        rank_.exit_code = end.exit_code;
        rank_.signal = end.signal;
        rank_.stop_signal = end.stop_signal;
        rank_.ended_ns = end.ended_ns;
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
    void read_mpi_timings() {
        try {
            for (const MpiRecord& record : read_mpi_records(
                     folder_, records_.end ? std::optional{records_.end->wall_ns} : std::nullopt))
                add_mpi_tallies(record, records_.images, recording_);
        } catch (const Error& error) {
            damage_.push_back(error.problem());
        }
    }

    ReadOutcome read_tool_files(ProfileSource source, bool reads_costs) {
        ReadOutcome outcome;
        for (const std::filesystem::path& file : folder_.files()) {
            const std::string name = file.filename();
            const FileFormat* const format = format_by_name(name);
            if (format == nullptr || (format->holds_only_costs && !reads_costs)) continue;
            source.pid = pid_in_name(name);
            std::error_code vanished;
            if (format->recognizes == nullptr) {
                read_log(file, *format, source, outcome);
            } else if (std::filesystem::file_size(file, vanished) != 0) {
                // An empty one is left by a process that ran another program, or by callgrind with a file
                // for each thread.
                read_profile_file(file, file.lexically_relative(run_.folder), source, recording_, outcome);
            }
        }
        return outcome;
    }

    void read_measurements(const RankStart& start, bool reads_costs, ReadOutcome& outcome) {
        const std::optional<Record> record = read_measured(folder_, &recording_.warnings);
        if (!record) return;
        for (MeasuredReader* const reader : measured_readers) {
            try {
                reader({*record, start, records_.images, reads_costs}, recording_);
            } catch (const MalformedInput& damage) {
                note_measured_damage(damage.what(), &recording_.warnings);
                ++outcome.damaged;
            }
        }
        if (record->find("unsampled") != nullptr) ++outcome.whole;  // the sampler has no file of its own
        if (record->find("whole") == nullptr) ++outcome.damaged;
    }

    void read_log(const std::string& path, const FileFormat& format, ProfileSource source,
                  ReadOutcome& outcome) {
        try {
            const MappedFile file{path};
            source.bytes = file.bytes();
            format.read(source, recording_);
            ++outcome.whole;
        } catch (const Error& error) {
            outcome.unreadable.push_back(error.problem());
        } catch (const MalformedInput& damage) {
            outcome.unreadable.push_back({"cannot read " + path + ": " + damage.what()});
        }
    }

    void judge(const ReadOutcome& outcome, bool expects_profile) {
        const bool has_costs = recording_.costs.count() != 0;
        const bool ended_well = records_.end && records_.end->profile_complete;
        const bool expects_file =
            expects_profile || tool_info(recording_.job.tool).output == ToolOutput::system_calls;
        const bool files_whole =
            outcome.damaged == 0 && outcome.unreadable.empty() && (outcome.whole != 0 || !expects_file);
        if (ended_well && files_whole) return;
        rank_.data = has_costs || !expects_profile ? RankData::partial : RankData::missing;

        if (!records_.end && !is_end_damaged()) {
            recording_.warnings.clear();  // of course its files are unfinished
            note_missing_end(has_costs);
            return;
        }
        for (const Problem& problem : outcome.unreadable)
            warn({"a profile cannot be read", problem.what, problem.remedy});
        if (!recording_.warnings.empty() || is_end_damaged()) return;
        warn({.what = has_costs ? "the recording ended before the program did" : "the profiler left no data",
              .remedy = "look for its messages in the job's output and in the rank's folder under " +
                        shell_quote(run_.folder + "/ranks")});
    }

    void note_missing_end(bool has_costs) {
        const std::string state = has_costs ? "the data is partial" : "there is no data";
        if (is_job_over()) {
            warn(
                {state + ": no end was recorded",
                 "it was killed with SIGKILL, its host or its disk failed, or it kept running after the launcher ended",
                 "let the batch system send SIGTERM a few seconds before the time limit, as sbatch --signal=TERM@30 does"});
        } else {
            warn({state + " so far", "the job is still running, or it was killed together with mpiprof",
                  "if it is running, report again when it has ended"});
        }
    }

    const Run& run_;
    RankFolder folder_;
    Recording& recording_;
    Rank& rank_;
    RankRecords records_;
    std::vector<Problem> damage_;
};

}  // namespace

Run open_run(const std::string& folder) {
    Run run{.folder = folder};
    add_to_fingerprint(run.fingerprint, "run", size_or_zero(run_record_path(folder)));
    run.record = read_run_record(folder);
    run.ranks = run.ranks_with_folder = list_ranks(folder);
    run.saved_copies = find_saved_copies(folder);
    run.expected = read_expected_libraries(folder, &run.expected_damage);
    const RankStart start = first_profiled_start(run);
    run.tool = start.tool;
    const RankNumber size = start.size <= max_job_size ? start.size.value_or(0) : 0;
    std::erase_if(run.ranks, [&](RankNumber rank) { return rank < size; });
    run.ranks.insert(run.ranks.begin(), size, 0);
    for (RankNumber rank = 0; rank < size; ++rank) run.ranks[rank] = rank;
    return run;
}

Recording read_run_rank(const Run& run, RankNumber number, const Unwinder* unwinder, bool reads_costs) {
    Recording recording{.tables = Interner{&run.saved_copies}};
    try {
        RankReader{run, number, recording}.read(unwinder, reads_costs);
    } catch (const Error& error) {
        recording.rank.data = recording.costs.count() != 0 ? RankData::partial : RankData::missing;
        recording.warnings.push_back(
            {"a record cannot be read", error.problem().what, error.problem().remedy});
    }
    return recording;
}

RunFingerprint fingerprint_folder(const RankFolder& folder) {
    RunFingerprint fingerprint;
    for (const std::filesystem::path& file : folder.files())
        add_to_fingerprint(fingerprint, file.filename(), size_or_zero(file));
    return fingerprint;
}

RunFingerprint fingerprint_run(const Run& run, std::span<const RunFingerprint> of_ranks) {
    RunFingerprint whole = run.fingerprint;
    for (std::size_t index = 0; index < run.ranks.size(); ++index) {
        const auto [size, hash] = of_ranks[index];
        if (run.has_folder(run.ranks[index]))
            add_to_fingerprint(whole, std::to_string(run.ranks[index]) + ' ' + std::to_string(hash), size);
    }
    return whole;
}

}  // namespace mpiprof
