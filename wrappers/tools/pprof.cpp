// Sampling with gperftools. wrappers/inject/gperftools does that inside each process of the program.
#include <sys/resource.h>

#include <algorithm>

#include "wrappers/inject/gperftools/control_block.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/process_record.hpp"
#include "wrappers/rundir/unseen_program.hpp"
#include "wrappers/system/processes.hpp"
#include "wrappers/system/shared_memory.hpp"
#include "wrappers/tools/tool.hpp"

namespace mpiprof {
namespace {

constexpr std::string_view driver_name = "libmpiprof-gperftools.so";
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
    const auto is_profiler = [](const Load& load) { return base_name(load.path) == driver_name; };
    std::optional<std::string> escaped;
    for (const ProcessImage& image : read_process_images(rank_folder)) {
        if (is_mere_starter(image.program) || !image.started) continue;
        if (std::ranges::any_of(image.loads, is_profiler)) return std::nullopt;
        escaped = base_name(image.program);
    }
    return escaped;
}

class PprofRecording : public ToolRecording {
public:
    explicit PprofRecording(ToolContext context) : context_{std::move(context)} {}

    void prepare(Launch& launch) override {
        fill_control_block();
        launch.preloads.push_back(context_.library_folder / driver_name);
        Environment& environment = launch.environment;
        environment.set(ControlBlock::variable, block_.path());
        environment.set(libprofiler_variable, find_libprofiler().value_or(libprofiler_name));
        environment.set("CPUPROFILE_FREQUENCY",
                        std::to_string(context_.plan.frequency.value_or(pprof_frequency)));
        environment.unset("CPUPROFILE");
        for (const std::string& setting : context_.plan.arguments) {
            const std::size_t equals = setting.find('=');
            environment.set(setting.substr(0, equals), setting.substr(equals + 1));
        }
    }

    void attach(pid_t program, const Environment& /*environment*/) override { block_->program = program; }

    void set_paused(bool paused) override { block_->paused = paused; }

    void stop() override { block_->stopped = true; }

    RecordingOutcome finish(Deadline /*deadline*/) override {
        RecordingOutcome outcome;
        if (const std::optional<Problem> problem = what_went_wrong())
            outcome = {.complete = false, .warnings = {*problem}};
        if (block_->walker_failed) {
            outcome.warnings.push_back(
                {.what =
                     "gperftools crashed or hung while it walked a stack, so later samples have no callers",
                 .cause = "a stack or its call-frame information is damaged, or the loader stayed locked",
                 .remedy = "self costs are still right; for the callers, use --tool=perf"});
        }
        if (block_->walks_by_frame_pointers) {
            outcome.warnings.push_back(
                {.what = "call stacks may lack callers, so totals and MPI time are unreliable",
                 .cause = "this gperftools follows frame pointers, which most code does not have",
                 .remedy = "add --tool-arg=TCMALLOC_STACKTRACE_METHOD=libgcc, or use --tool=perf"});
        }
        return outcome;
    }

private:
    void fill_control_block() {
        block_->paused = context_.plan.start_paused;
        block_->flush_seconds = context_.flush_interval.count();
        rlimit file_size{};
        getrlimit(RLIMIT_FSIZE, &file_size);
        block_->largest_file = file_size.rlim_cur;
    }

    std::optional<Problem> what_went_wrong() const {
        if (block_->write_error != 0) return unwritten_profile(system_message(block_->write_error));
        if (block_->load_error.front() != '\0') {
            return Problem{.what = "gperftools could not start in the program",
                           .cause = block_->load_error.data(),
                           .remedy = "it must be version 2.8 or later; or use --tool=perf"};
        }
        if (block_->parts_begun == 0 && !block_->stopped) {
            return Problem{.what = "gperftools never entered the program, so there is no profile",
                           .cause = "it cannot enter a static or setuid program, or one that fails to load",
                           .remedy = "for a static program, use --tool=perf"};
        }
        if (const auto program = find_escaped_program(context_.rank_folder))
            return escaped_program("gperftools never entered " + *program + ", so it has no profile");
        if (block_->parts_finished == block_->parts_begun) return unsampled_time();
        return Problem{.what = "up to " + std::to_string(block_->flush_seconds) + " s of samples are missing",
                       .cause = "a process was killed outright, or outlived the program",
                       .remedy = "perf keeps its samples outside the program: --tool=perf"};
    }

    /// A little is always missing: short threads are sampled by chance.
    std::optional<Problem> unsampled_time() const {
        constexpr std::int64_t least_missing_ns = 250'000'000;
        const std::int64_t missing_ns = block_->cpu_ns - block_->reached_ns;
        if (missing_ns < least_missing_ns || missing_ns < block_->cpu_ns / 4) return std::nullopt;
        return Problem{
            .what = format_percent(static_cast<double>(missing_ns), static_cast<double>(block_->cpu_ns)) +
                    " of the CPU time has no samples",
            .cause =
                "signals did not reach a thread: it blocked them without the C library, or spent the time "
                "in long system calls",
            .remedy = "perf needs no signals: --tool=perf"};
    }

    ToolContext context_;
    SharedMemory<ControlBlock> block_;
};

void validate_pprof_plan(const ToolPlan& plan) {
    ToolPlan others = plan;
    others.frequency.reset();
    refuse_sampling_options(others);
    if (plan.frequency == 0U || plan.frequency > highest_pprof_frequency) {
        throw usage_error("gperftools samples at 1 to 4000 Hz", "choose such a --frequency, or --tool=perf");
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
    .record = [](const ToolContext& context) -> std::unique_ptr<ToolRecording> {
        return std::make_unique<PprofRecording>(context);
    },
};

}  // namespace mpiprof
