// The samples of wrappers/inject/sampler as files in the format of gperftools' CPU profiler, which pprof
// reads.
#include <algorithm>
#include <atomic>
#include <map>

#include "wrappers/collector/call_paths.hpp"
#include "wrappers/collector/file_writer.hpp"
#include "wrappers/inject/runtime/freestanding/system_call.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/gperftools_part.hpp"
#include "wrappers/tools/sample_parts.hpp"
#include "wrappers/tools/sampled_processes.hpp"
#include "wrappers/tools/tool.hpp"

namespace mpiprof {
namespace {

constexpr std::uint32_t pprof_frequency = 100;
constexpr std::uint32_t highest_pprof_frequency = 4000;
constexpr std::size_t largest_part = 16 << 20;

class PprofRecording : public SamplerRecording {
public:
    using SamplerRecording::SamplerRecording;

    void prepare(Launch& launch) override {
        Environment& environment = launch.environment;
        environment.set("CPUPROFILE_FREQUENCY",
                        std::to_string(context().plan.frequency.value_or(pprof_frequency)));
        environment.unset("CPUPROFILE");
        for (const std::string& setting : context().plan.arguments) {
            const std::size_t equals = setting.find('=');
            environment.set(setting.substr(0, equals), setting.substr(equals + 1));
        }
        const std::uint32_t asked =
            parse_integer<std::uint32_t>(environment.get("CPUPROFILE_FREQUENCY").value_or("")).value_or(0);
        offer_blocks(environment,
                     {.frequency = asked != 0 ? std::min(asked, highest_pprof_frequency) : pprof_frequency,
                      .by_wall_clock = environment.get("CPUPROFILE_REALTIME").has_value(),
                      .wants_addresses = true});
    }

    std::optional<std::uint64_t> recorded_bytes() const override { return written_bytes_; }

    OwnedDescriptor answer(const Request& request) override {
        if (request.kind != RankRequest::note_mappings) return SamplerRecording::answer(request);
        const auto process = std::ranges::find(processes(), request.sender, &SampledProcess::host_pid);
        const auto changes = parse_integer<std::uint64_t>(request.word(WordTag::number));
        if (process == processes().end() || !changes) return {};
        empty_ring(*process);
        parts_[&*process].add_mappings(*changes, join(request.words(WordTag::text), ""));
        return {};
    }

    void tick() override {
        if (write_error_ != 0) stop();
        SamplerRecording::tick();
        for (const SampledProcess& process : processes()) {
            if (parts_[&process].pending_bytes() > largest_part) save_part(process);
        }
    }

    void flush() override {
        SamplerRecording::flush();
        for (const SampledProcess& process : processes()) save_part(process);
    }

    void finish(const ProgramEnd& /*program*/, RankEnd& end) override {
        const std::optional<Problem> missing = end_sampling();
        warn_of_kernel_time(end);
        // A run that was too short for a sample must not look like one whose profile is missing.
        if (part_counts_.empty() && empty_part_) write_part(empty_part_->first, empty_part_->second);

        if (write_error_ != 0) return note_incomplete(end, unwritten_profile(system_message(write_error_)));
        if (missing) note_incomplete(end, *missing);
    }

private:
    void take_sample(SampledProcess& process, const SampleHead& head,
                     std::span<const std::uint64_t> stack) override {
        // A file has only counts, so a late signal counts once for each period.
        const std::uint64_t count = head.ns / static_cast<std::uint64_t>(period_ns());
        if (!parts_[&process].add_sample(head.detail, {stack.begin(), stack.end()}, count))
            process.block->wants_mappings = true;

        // The waits in MPI and a hung job's stacks are explained by recent samples.
        CallPaths& paths = *context().call_paths;
        const bool is_whole = stack.back() != cut_stack_mark;
        paths.remember(
            {process.thread_id(head.thread), ThreadState::running, process.moment_of(head),
             static_cast<std::int64_t>(head.ns),
             paths.stack_of(process.host_pid, stack.first(stack.size() - (is_whole ? 0 : 1)), is_whole)});
    }

    void retire(SampledProcess& process) override {
        save_part(process);
        if (process.has_begun) empty_part_ = {process.pid, parts_[&process].empty_file(period_ns())};
        parts_.erase(&process);
    }

    void save_part(const SampledProcess& process) {
        for (const std::string& part : parts_[&process].take_files(period_ns()))
            write_part(process.pid, part);
    }

    void write_part(std::uint32_t pid, const std::string& contents) {
        if (write_error_ != 0) return;
        const std::filesystem::path path = context().rank_folder / ("cpu.prof." + std::to_string(pid) + '.' +
                                                                    std::to_string(++part_counts_[pid]));
        written_bytes_ += contents.size();
        context().files->add([this, path, contents] {
            if (write_error_ == 0) write_error_ = write_new_file(path, contents);
        });
    }

    /// Returns the number of the error, or 0.
    static int write_new_file(const std::filesystem::path& path, std::string_view contents) {
        const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
        if (file < 0) return errno;
        int error = write_all(file, contents);
        if (close(file) != 0 && error == 0) error = errno;
        if (error != 0) unlink(path.c_str());
        return error;
    }

    std::map<const SampledProcess*, SampleParts> parts_;
    std::map<std::uint32_t, int> part_counts_;
    std::uint64_t written_bytes_ = 0;
    std::atomic<int> write_error_ = 0;

    /// A file without samples, and its pid, for the last process that was retired.
    std::optional<std::pair<std::uint32_t, std::string>> empty_part_;
};

void validate_pprof_plan(const ToolPlan& plan) {
    ToolPlan others = plan;
    others.frequency.reset();
    refuse_sampling_options(others);
    if (plan.frequency > highest_pprof_frequency) {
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

}  // namespace

constinit const Tool pprof_tool{
    .name = "pprof",
    .samples = true,
    .pauses = true,
    .validate = validate_pprof_plan,
    .bytes_per_minute = [](const ToolPlan&) { return std::uint64_t{400} << 10; },
    .record = record_with<PprofRecording>,
};

}  // namespace mpiprof
