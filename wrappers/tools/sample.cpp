// mpiprof's own sampler. wrappers/inject/sampler takes the samples inside each process of the program, and
// this collector passes them to the rank's CallPaths. It writes no file of its own.
#include <algorithm>
#include <map>

#include "wrappers/collector/call_paths.hpp"
#include "wrappers/rundir/record.hpp"
#include "wrappers/tools/sampled_processes.hpp"
#include "wrappers/tools/tool.hpp"

namespace mpiprof {
namespace {

/// A short run needs every sample that it can get, and a long one should cost little.
constexpr SamplerSettings usual_sampling{.frequency = 200, .quick_samples = 2000};

class SampleRecording : public SamplerRecording {
public:
    using SamplerRecording::SamplerRecording;

    void prepare(Launch& launch) override {
        const std::optional<std::uint32_t> frequency = context().plan.frequency;
        offer_blocks(launch.environment, frequency ? SamplerSettings{*frequency} : usual_sampling);
    }

    std::optional<std::uint64_t> recorded_bytes() const override { return paths().saved_bytes(); }

    void save(Record& measured) override {
        paths().set_period(slow_samples_ > 0 ? 2 * period_ns() : period_ns());
        if (has_profile_) measured.add_number("unsampled", unsampled_ns());
    }

    void finish(const ProgramEnd& /*program*/, RankEnd& end) override {
        if (const std::optional<Problem> problem = end_sampling()) note_incomplete(end, *problem);
        warn_of_kernel_time(end);
    }

private:
    /// What a process has told of itself.
    struct Names {
        std::vector<std::size_t> modules;                ///< the rank's numbers for its own
        std::map<std::uint64_t, std::string> threads{};  ///< until their next sample
    };

    CallPaths& paths() const { return *context().call_paths; }

    /// Loading counts once it adds up to a period, as if it had been sampled.
    void begin(SampledProcess& process, std::int64_t loading_ns) override {
        has_profile_ = true;
        loading_ns_ += loading_ns;
        if (loading_ns_ < period_ns()) return;
        paths().add({.thread = process.thread_id(process.pid),
                     .moment = process.started,
                     .ns = std::exchange(loading_ns_, 0),
                     .stack = {marks::loading}});
    }

    void take_name(SampledProcess& process, SampleEntry kind, std::uint64_t number,
                   std::string_view text) override {
        Names& names = names_[&process];
        if (kind == SampleEntry::thread_name) names.threads[number] = text;
        const std::size_t space = text.find(' ');
        if (kind != SampleEntry::module || number > SampleBlock::most_modules || space == text.npos) return;
        if (names.modules.size() <= number) names.modules.resize(number + 1);
        names.modules[number] =
            paths().module_number({std::string{text.substr(space + 1)}, std::string{text.substr(0, space)}});
    }

    void take_sample(SampledProcess& process, const SampleHead& head,
                     std::span<const std::uint64_t> stack) override {
        Names& names = names_[&process];
        PathSample sample{.thread = process.thread_id(head.thread),
                          .moment = process.moment_of(head),
                          .ns = static_cast<std::int64_t>(head.ns),
                          .function = place_in_rank(process, names, head.detail)};
        slow_samples_ += sample.ns == 2 * period_ns() ? 1 : -1;
        sample.stack.reserve(stack.size());
        for (const std::uint64_t place : stack) sample.stack.push_back(place_in_rank(process, names, place));
        const auto name = names.threads.extract(head.thread);
        paths().add(sample, name ? name.mapped() : "");
    }

    void retire(SampledProcess& process) override { names_.erase(&process); }

    CodePlace place_in_rank(const SampledProcess& process, const Names& names, std::uint64_t word) const {
        const auto place = static_cast<CodePlace>(word);
        const std::size_t own = module_of(place);
        if (own == 0) return place;
        if (own == SampleBlock::bare_address) return paths().place_of(process.host_pid, offset_of(place));
        const std::size_t number = own == SampleBlock::generated_code
                                       ? paths().module_number({.pid = process.pid})
                                   : own < names.modules.size() ? names.modules[own]
                                                                : 0;
        return number != 0 ? code_place(number, offset_of(place)) : marks::unknown_code;
    }

    std::map<const SampledProcess*, Names> names_;
    std::int64_t loading_ns_ = 0;
    std::int64_t slow_samples_ = 0;  ///< less the others
    bool has_profile_ = false;
};

void validate_sample_plan(const ToolPlan& plan) {
    ToolPlan others = plan;
    others.frequency.reset();
    refuse_sampling_options(others);
    if (!plan.arguments.empty())
        throw usage_error("--tool=sample takes no --tool-arg", "leave it out, or name another tool");
}

}  // namespace

constinit const Tool sample_tool{
    .name = "sample",
    .samples = true,
    .pauses = true,
    .validate = validate_sample_plan,
    .record = record_with<SampleRecording>,
};

}  // namespace mpiprof
