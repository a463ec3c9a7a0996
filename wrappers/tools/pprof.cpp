// gperftools' CPU profiler. wrappers/gperftools drives it inside each process of the program.
#include <sys/resource.h>

#include <algorithm>
#include <cstdio>

#include "wrappers/gperftools/control_block.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/process_record.hpp"
#include "wrappers/rundir/unseen_program.hpp"
#include "wrappers/system/shared_memory.hpp"
#include "wrappers/tools/tool_table.hpp"

namespace mpiprof {
namespace {

constexpr std::uint32_t pprof_frequency = 100;
constexpr std::uint32_t highest_pprof_frequency = 4000;
constexpr std::string_view driver_name = "libmpiprof-gperftools.so";
constexpr std::string_view libprofiler_name = "libprofiler.so.0";

/// A path; or the bare name where the loader's cache has it.
std::optional<std::string> find_libprofiler() {
    const Environment environment = Environment::current();
    std::error_code ignored;
    Environment places;
    places.set("folders", environment.get("LD_LIBRARY_PATH").value_or(""));
    places.append(
        "folders",
        (std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path() / "../lib").native());
    if (const auto prefix = environment.get("CONDA_PREFIX")) places.append("folders", *prefix + "/lib");
    const std::string folders = places.get("folders").value_or("");
    for (const std::string_view folder : split(folders, ':')) {
        const auto file = std::filesystem::path{folder} / libprofiler_name;
        if (std::filesystem::exists(file, ignored)) return std::filesystem::absolute(file);
    }
    if (file_text("/etc/ld.so.cache").find(libprofiler_name) == std::string::npos) return std::nullopt;
    return std::string{libprofiler_name};
}

template <std::size_t size>
void copy_text(std::array<char, size>& target, const std::string& text) {
    std::snprintf(target.data(), size, "%s", text.c_str());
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
        const std::optional<Problem> problem = what_went_wrong();
        if (!problem) return {};
        return {.complete = false, .warnings = {*problem}};
    }

private:
    void fill_control_block() {
        block_->paused = context_.plan.start_paused;
        copy_text(block_->library, find_libprofiler().value_or(""));
        copy_text(block_->rank_folder, context_.rank_folder);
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
                           .remedy = "use --tool=perf"};
        }
        if (block_->parts_begun == 0 && !block_->stopped) {
            return Problem{.what = "gperftools never entered the program, so there is no profile",
                           .cause = "it cannot enter a static or setuid program, or one that fails to load",
                           .remedy = "for a static program, use --tool=perf"};
        }
        if (const auto program = find_escaped_program(context_.rank_folder))
            return escaped_program("gperftools never entered " + *program + ", so it has no profile");
        if (block_->parts_finished == block_->parts_begun) return std::nullopt;
        return Problem{.what = "up to " + std::to_string(block_->flush_seconds) + " s of samples are missing",
                       .cause = "a process was killed outright, or outlived the program",
                       .remedy = "perf keeps its samples outside the program: --tool=perf"};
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
