// Sampling with gperftools. wrappers/inject/gperftools takes the samples inside each process of the program,
// and this collector gets them from shared memory and writes the files.
#include <algorithm>
#include <list>

#include "wrappers/collector/shared_memory.hpp"
#include "wrappers/inject/runtime/freestanding/system_call.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/process_record.hpp"
#include "wrappers/rundir/shared_blocks.hpp"
#include "wrappers/rundir/unseen_program.hpp"
#include "wrappers/tools/sample_parts.hpp"
#include "wrappers/tools/tool.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t largest_part = 16 << 20;
constexpr std::string_view bundled_profiler_name = "libmpiprof-profiler.so";

/// A path; or the bare name where the loader's cache has it.
std::optional<std::string> find_libprofiler() {
    std::error_code ignored;
    const std::filesystem::path bundled = own_library_folder() / bundled_profiler_name;
    if (std::filesystem::exists(bundled, ignored)) return bundled;
    const Environment environment = Environment::current();
    Environment places;
    places.set("folders", environment.get("LD_LIBRARY_PATH").value_or(""));
    places.append("folders", own_library_folder().parent_path().native());
    if (const auto prefix = environment.get("CONDA_PREFIX")) places.append("folders", *prefix + "/lib");
    const std::string folders = places.get("folders").value_or("");
    for (const std::string_view folder : split(folders, ':')) {
        const auto file = std::filesystem::path{folder} / libprofiler_name;
        if (std::filesystem::exists(file, ignored)) return std::filesystem::absolute(file);
    }
    if (file_text("/etc/ld.so.cache").find(libprofiler_name) == std::string::npos) return std::nullopt;
    return std::string{libprofiler_name};
}

/// A program that the auditor saw, where gperftools entered only the shells in front of it.
std::optional<std::string> find_escaped_program(const std::filesystem::path& rank_folder) {
    const auto is_profiler = [](const Load& load) { return base_name(load.path) == gperftools_driver_name; };
    std::optional<std::string> escaped;
    for (const ProcessImage& image : read_process_images(rank_folder)) {
        if (is_mere_starter(image.program) || !image.started) continue;
        if (std::ranges::any_of(image.loads, is_profiler)) return std::nullopt;
        escaped = base_name(image.program);
    }
    return escaped;
}

struct SampledProcess {
    std::uint32_t pid = 0;
    SharedMemory<SampleBlock> block;
    SampleParts parts;
    pid_t host_pid = 0;

    /// Stops at a sample that is still being written.
    void empty_ring() {
        std::uint64_t position = block->words_read;
        for (const std::uint64_t limit = position + block->ring.size();
             position < limit && block->word(position) != 0;) {
            const std::uint64_t header = block->word(position++).exchange(0);
            SampleParts::Stack stack(header % (1U << SampleBlock::depth_bits));
            for (std::uint64_t& address : stack) address = block->word(position++).exchange(0);
            if (!parts.add_sample(header >> SampleBlock::depth_bits, stack)) block->wants_mappings = true;
        }
        block->words_read = position;
    }
};

class PprofRecording : public ToolRecording {
public:
    explicit PprofRecording(ToolContext context)
        : context_{std::move(context)}, is_paused_{context_.plan.start_paused} {}

    void prepare(Launch& launch) override {
        launch.preloads.push_back(context_.library_folder / gperftools_driver_name);
        Environment& environment = launch.environment;
        environment.set(libprofiler_variable, find_libprofiler().value_or(libprofiler_name));
        environment.set("CPUPROFILE_FREQUENCY",
                        std::to_string(context_.plan.frequency.value_or(pprof_frequency)));
        environment.unset("CPUPROFILE");
        for (const std::string& setting : context_.plan.arguments) {
            const std::size_t equals = setting.find('=');
            environment.set(setting.substr(0, equals), setting.substr(equals + 1));
        }
    }

    void set_paused(bool paused) override {
        is_paused_ = paused;
        for (const SampledProcess& process : processes_)
            process.block->drops_samples = is_paused_ || is_stopped_;
    }

    std::optional<std::uint64_t> recorded_bytes() const override { return written_bytes_; }

    void stop() override {
        is_stopped_ = true;
        set_paused(is_paused_);
    }

    OwnedDescriptor answer(const Request& request) override {
        if (SharedMemory<SampleBlock>::is_asked_for(request)) return add_process(request);
        if (request.kind != RankRequest::take_samples && request.kind != RankRequest::note_mappings)
            return {};
        const auto process = std::ranges::find(processes_, request.sender, &SampledProcess::host_pid);
        if (process == processes_.end()) return {};
        process->empty_ring();
        if (const auto changes = parse_integer<std::uint64_t>(request.word(WordTag::number)))
            process->parts.add_mappings(*changes, join(request.words(WordTag::text), ""));
        return {};
    }

    void tick() override {
        retire_ended_processes();
        for (SampledProcess& process : processes_) {
            process.empty_ring();
            if (process.parts.pending_bytes() > largest_part) save_part(process);
        }
    }

    void flush() override {
        for (SampledProcess& process : processes_) save_part(process);
    }

    void finish(const ProgramEnd& /*program*/, RankEnd& end) override {
        // The kernel may release a dead process's memory a moment late.
        const bool all_have_ended =
            wait_until(std::chrono::steady_clock::now() + std::chrono::milliseconds{200}, [this] {
                retire_ended_processes();
                return processes_.empty();
            });
        stop();
        for (SampledProcess& process : processes_) retire(process);
        // A run that was too short for a sample must not look like one whose profile is missing.
        if (part_counts_.empty() && empty_part_) write_part(empty_part_->first, empty_part_->second);

        if (const std::optional<Problem> problem = what_went_wrong(all_have_ended))
            note_incomplete(end, *problem);
        if (walker_failed_) {
            end.warnings.push_back(
                {.what =
                     "gperftools crashed or hung while it walked a stack, so later samples have no callers",
                 .cause = "a stack or its call-frame information is damaged, or the loader stayed locked",
                 .remedy = "self costs are still right; for the callers, use --tool=perf"});
        }
        if (walks_by_frame_pointers_) {
            end.warnings.push_back(
                {.what = "call stacks may lack callers, so totals and MPI time are unreliable",
                 .cause = "this gperftools follows frame pointers, which most code does not have",
                 .remedy = "add --tool-arg=TCMALLOC_STACKTRACE_METHOD=libgcc, or use --tool=perf"});
        }
    }

private:
    OwnedDescriptor add_process(const Request& request) {
        retire_ended_processes();  // a script may start thousands between two ticks
        was_asked_ = true;
        SampledProcess& process = processes_.emplace_front();
        process.pid = request.own_pid();
        process.host_pid = request.sender;
        process.block->drops_samples = is_paused_ || is_stopped_;
        return process.block.lend();
    }

    void retire_ended_processes() {
        processes_.remove_if([this](SampledProcess& process) {
            if (process.block.is_in_use()) return false;
            retire(process);
            return true;
        });
    }

    void retire(SampledProcess& process) {
        save_part(process);
        const SampleBlock& block = *process.block;
        if (block.period_ns != 0) empty_part_ = {process.pid, process.parts.empty_file(block.period_ns)};
        if (block.load_error.front() != '\0')
            load_error_.assign(block.load_error.begin(), std::ranges::find(block.load_error, '\0'));
        cpu_ns_ += block.cpu_ns;
        reached_ns_ += block.reached_ns;
        if (block.walker_failed) walker_failed_ = true;
        if (block.walks_by_frame_pointers) walks_by_frame_pointers_ = true;
    }

    void save_part(SampledProcess& process) {
        process.empty_ring();
        for (const std::string& part : process.parts.take_files(process.block->period_ns))
            write_part(process.pid, part);
    }

    void write_part(std::uint32_t pid, const std::string& contents) {
        if (write_error_ != 0) return;
        const std::filesystem::path path = context_.rank_folder / ("cpu.prof." + std::to_string(pid) + '.' +
                                                                   std::to_string(++part_counts_[pid]));
        const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
        write_error_ = file < 0 ? errno : write_all(file, contents);
        if (file >= 0 && close(file) != 0 && write_error_ == 0) write_error_ = errno;
        written_bytes_ += contents.size();
        if (write_error_ == 0) return;
        if (file >= 0) unlink(path.c_str());
        stop();
    }

    std::optional<Problem> what_went_wrong(bool all_have_ended) const {
        if (write_error_ != 0) return unwritten_profile(system_message(write_error_));
        if (!load_error_.empty()) {
            return Problem{.what = "gperftools could not start in the program",
                           .cause = load_error_,
                           .remedy = "it must be version 2.8 or later; or use --tool=perf"};
        }
        if (!empty_part_ && was_asked_) {
            return Problem{.what = "gperftools got no memory for its samples, so there is no profile",
                           .remedy = "check the limits on files and memory: ulimit -f -n -v"};
        }
        if (!empty_part_) {
            return Problem{
                .what = "gperftools was never loaded into the program, so there is no profile",
                .cause =
                    "it cannot be loaded into a static or setuid program, or into one that fails to start",
                .remedy = "for a static program, use --tool=perf"};
        }
        if (const auto program = find_escaped_program(context_.rank_folder))
            return escaped_program("gperftools never entered " + *program + ", so it has no profile");
        if (all_have_ended) return unsampled_time();
        return Problem{
            .what = "a process kept running after the program ended, and its later samples are missing",
            .remedy = "let the program, or the script that starts it, wait for its children"};
    }

    /// A little is always missing: short threads are sampled by chance.
    std::optional<Problem> unsampled_time() const {
        constexpr std::int64_t least_missing_ns = 250'000'000;
        const std::int64_t missing_ns = cpu_ns_ - reached_ns_;
        if (missing_ns < least_missing_ns || missing_ns < cpu_ns_ / 4) return std::nullopt;
        return Problem{
            .what = format_percent(static_cast<double>(missing_ns), static_cast<double>(cpu_ns_)) +
                    " of the CPU time has no samples",
            .cause =
                "signals did not reach a thread: it blocked them without the C library, or spent the time "
                "in long system calls",
            .remedy = "perf needs no signals: --tool=perf"};
    }

    ToolContext context_;
    bool is_paused_;
    bool is_stopped_ = false;
    bool was_asked_ = false;               ///< by any process, for its shared memory
    std::list<SampledProcess> processes_;  ///< the newest first
    std::map<std::uint32_t, int> part_counts_;
    std::uint64_t written_bytes_ = 0;
    int write_error_ = 0;

    // What the retired processes have reported.
    std::optional<std::pair<std::uint32_t, std::string>>
        empty_part_;  ///< with its pid, of the last that sampled
    std::string load_error_;
    std::int64_t cpu_ns_ = 0;
    std::int64_t reached_ns_ = 0;
    bool walker_failed_ = false;
    bool walks_by_frame_pointers_ = false;
};

void validate_pprof_plan(const ToolPlan& plan) {
    ToolPlan others = plan;
    others.frequency.reset();
    refuse_sampling_options(others);
    if (plan.frequency == 0U || plan.frequency > highest_pprof_frequency) {
        throw usage_error("gperftools samples at 1 to 4000 Hz",
                          "choose a --frequency in that range, or --tool=perf");
    }
    refuse_tool_arguments(plan, {"CPUPROFILE", "CPUPROFILESIGNAL"});
    for (const std::string& setting : plan.arguments) {
        if (!setting.starts_with('-') && setting.find('=', 1) != std::string::npos) continue;
        throw usage_error("gperftools has no option " + shell_quote(setting) + ": it reads variables",
                          "write NAME=VALUE, as in --tool-arg=CPUPROFILE_REALTIME=1");
    }
}

std::optional<Problem> find_missing_pprof() {
    if (find_libprofiler()) return std::nullopt;
    return Problem{.what = "gperftools' libprofiler.so.0 is not installed",
                   .remedy =
                       "install it: apt install libgoogle-perftools4, dnf install gperftools-libs, or "
                       "conda's gperftools"};
}

}  // namespace

constinit const Tool pprof_tool{
    .name = "pprof",
    .samples = true,
    .pauses = true,
    .validate = validate_pprof_plan,
    .find_missing = find_missing_pprof,
    .bytes_per_minute = [](const ToolPlan&) { return std::uint64_t{400} << 10; },
    .record = record_with<PprofRecording>,
};

}  // namespace mpiprof
