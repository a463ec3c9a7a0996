// perf record, attached to the waiting program and driven through its control pipe. As the program's
// parent, perf would swallow signals and change the exit status.
#include "wrappers/tools/perf.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <fstream>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/system/processes.hpp"
#include "wrappers/tools/tool.hpp"

namespace mpiprof {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t perf_frequency = 199;

StackCapture wanted_capture(const ToolPlan& plan) {
    const StackCapture usual;
    return {plan.call_graph.value_or(usual.call_graph), plan.stack_size.value_or(usual.stack_size)};
}

/// Bytes a minute, for one busy thread. The copies of a stack differ little, so they compress very well.
std::uint64_t data_rate(const ToolPlan& plan, StackCapture capture, bool compressed) {
    const std::uint64_t stack = capture.call_graph == CallGraph::dwarf ? capture.stack_size : 0;
    const std::uint64_t sample = compressed ? 40 + stack / 50 : 250 + stack;
    return sample * plan.frequency.value_or(perf_frequency) * 60 *
           std::max<std::size_t>(plan.events.size(), 1);
}

/// perf writes the size of its data into the header last of all.
bool is_finished_perf_data(const std::filesystem::path& file) {
    constexpr std::streamoff data_size_offset = 48;
    std::uint64_t data_size = 0;
    std::ifstream stream{file, std::ios::binary};
    stream.seekg(data_size_offset).read(reinterpret_cast<char*>(&data_size), sizeof data_size);
    return data_size != 0;
}

class PerfRecording : public ToolRecording {
public:
    explicit PerfRecording(ToolContext context) : context_{std::move(context)} {}
    ~PerfRecording() override {
        perf_.reset();
        if (!keep_files_) remove_files();
    }

    void prepare(Launch& launch) override {
        // The environment lies just above main's frame, so a copy of a shallow stack would hold it.
        const StackCapture wanted = wanted_capture(context_.plan);
        if (context_.has_private_variables && wanted.call_graph == CallGraph::dwarf) {
            launch.environment.set_first("MPIPROF_PADDING", std::string(wanted.stack_size, '.'));
        }
        if (!context_.plan.events.empty()) events_ = spell_for_perf(asked_events());
    }

    void attach(pid_t program, const Environment& /*environment*/) override {
        for (;;) {
            choose_capture();
            if (start_perf(program)) return;
            const std::string log = file_text(log_file());
            if (perf_lacked_locked_memory(log)) {
                ring_ /= 2;  // another of the user's jobs holds some of it
            } else if (!drop_option(unknown_perf_option(log))) {
                throw Error{explain_perf_refusal(log, asked_events())};
            }
        }
    }

    void set_paused(bool paused) override {
        if (!perf_->is_running()) return;
        if (!event_listing_) event_listing_ = ask_for_event_listing();
        for (const std::string& command : perf_switch_commands(*event_listing_, paused))
            control_.send(command);
        if (!event_listing_->empty()) control_.await_answers(120s);
    }

    void flush() override {
        if (perf_->is_running()) {
            control_.send("ping");
        } else if (!stopped_ && !found_gone_) {
            found_gone_ = std::chrono::steady_clock::now();
        }
    }

    void stop() override {
        stopped_ = true;
        perf_->interrupt();
    }

    /// With a --tool-arg such as --switch-output, perf names further files itself.
    std::optional<std::uint64_t> recorded_bytes() const override {
        return context_.plan.arguments.empty() ? size_of_file(data_file())
                                               : tool_file_bytes(context_.rank_folder);
    }

    void finish(const ProgramEnd& program, RankEnd& end) override {
        // perf also ends by itself, a moment before the program is seen to.
        const bool left_early = found_gone_ && program.time - *found_gone_ > 2s;
        keep_files_ = true;
        stop();
        wait_until(program.deadline, [this] { return !perf_->is_running(); });
        perf_.reset();

        if (capture_ != wanted_capture(context_.plan)) end.warnings.push_back(degraded_capture());
        if (writes_plain_stacks()) end.warnings.push_back(cannot_compress());
        // perf samples the clock in place of cycles, and says nothing.
        if (const auto replaced = find_unavailable_event(asked_events())) end.warnings.push_back(*replaced);
        if (event_listing_ == "") end.warnings.push_back(perf_cannot_pause());
        const std::string log = file_text(log_file());
        if (left_early || !is_finished_perf_data(data_file()) ||
            log.find("failed to write perf data") != std::string::npos)
            return note_incomplete(end, early_end(log));
        unlink(log_file().c_str());
    }

private:
    std::filesystem::path data_file() const { return context_.rank_folder / "perf.data"; }
    std::filesystem::path log_file() const { return context_.rank_folder / "perf.log"; }

    std::string asked_events() const { return join(context_.plan.events, ","); }

    void remove_files() const {
        unlink(data_file().c_str());
        unlink(log_file().c_str());
    }

    void choose_capture() {
        const StackCapture wanted = wanted_capture(context_.plan);
        const std::optional<StackCapture> fitting = fit_capture(wanted, ring_);
        if (!fitting) {
            throw Error{locked_memory_problem("perf's buffers for " + count_of(context_.local_ranks, "rank") +
                                                  " on one host do not fit into locked memory",
                                              memory_, context_.local_ranks)};
        }
        capture_ = *fitting;
    }

    bool writes_plain_stacks() const {
        return capture_.call_graph == CallGraph::dwarf && std::ranges::count(newer_options_, "-z") == 0;
    }

    Problem cannot_compress() const {
        return perf_cannot_compress(data_rate(context_.plan, capture_, false));
    }

    bool drop_option(const std::optional<std::string>& name) {
        return name && std::erase_if(newer_options_, [&](const std::string& option) {
                           return option.substr(option.find_first_not_of('-')) == *name;
                       }) != 0;
    }

    std::vector<std::string> perf_command(pid_t program, int commands, int answers) const {
        const ToolPlan& plan = context_.plan;
        std::vector<std::string> words{
            find_on_path("perf").value_or("perf"),
            "record",
            "--output=" + data_file().string(),
            "--pid=" + std::to_string(program),
            "--control=fd:" + std::to_string(commands) + ',' + std::to_string(answers),
            "--event=" + events_,
            "--delay=-1",  // wait for "enable", and follow mappings with an event of their own
            "--freq=" + std::to_string(plan.frequency.value_or(perf_frequency)),
            "--mmap-pages=" + std::to_string(ring_ / memory_.page_size),
            "--no-buildid",  // no pass over the data at the end, and nothing in ~/.debug
            "--no-buildid-cache"};
        if (capture_.call_graph == CallGraph::dwarf) {
            words.push_back("--call-graph=dwarf," + std::to_string(capture_.stack_size));
        }
        if (capture_.call_graph == CallGraph::frame_pointers) words.emplace_back("--call-graph=fp");
        // Some kernels refuse call stacks to a user who may not see the kernel's part of them.
        if (capture_.call_graph != CallGraph::none && !may_see_kernel_)
            words.emplace_back("--user-callchains");
        words.insert(words.end(), newer_options_.begin(), newer_options_.end());
        words.insert(words.end(), plan.arguments.begin(), plan.arguments.end());
        return words;
    }

    /// True once perf has acknowledged that it is ready; false where it ended instead.
    bool start_perf(pid_t program) {
        remove_files();
        PipeEnds commands = open_pipe();
        PipeEnds answers = open_pipe();
        const std::array theirs{commands.reading.get(), answers.writing.get()};
        perf_.emplace(perf_command(program, theirs[0], theirs[1]), log_file(), theirs);
        control_ = {std::move(commands.writing), std::move(answers.reading)};
        answers.writing = {};
        control_.send(context_.plan.start_paused ? "disable" : "enable");
        return control_.await_answers(120s);
    }

    /// perf prints it to its log. Before Linux 5.12 it does not answer.
    std::string ask_for_event_listing() {
        const std::size_t earlier = file_text(log_file()).size();
        control_.send("evlist");
        const std::string log = control_.await_answers(30s) ? file_text(log_file()) : "";
        return log.substr(std::min(earlier, log.size()));
    }

    Problem degraded_capture() const {
        return locked_memory_problem(
            capture_.call_graph == CallGraph::dwarf
                ? "perf copied only " + format_size(capture_.stack_size) +
                      " of each stack, so deep stacks may be cut"
                : "perf followed frame pointers, because its buffers are too small for copies of the stack",
            memory_, context_.local_ranks);
    }

    static Problem early_end(std::string_view log) {
        if (log.find("failed to write") != std::string_view::npos) return unwritten_profile(quote_perf(log));
        return {.what = "perf ended before the program did, so the profile is incomplete",
                .cause = quote_perf(log),
                .remedy = "check that the disk has free space; perf cannot follow a setuid program"};
    }

    ToolContext context_;
    LockedMemory memory_ = read_locked_memory();
    std::uint64_t ring_ = ring_bytes(memory_, context_.local_ranks);
    StackCapture capture_;
    bool may_see_kernel_ = geteuid() == 0;
    std::vector<std::string> newer_options_{"-z", "--buildid-mmap", "--no-bpf-event"};
    std::string events_ = "cpu-clock";
    std::optional<std::string> event_listing_;  ///< asked for at the first switch
    PerfControl control_;
    std::optional<Assistant> perf_;
    std::optional<std::chrono::steady_clock::time_point> found_gone_;
    bool stopped_ = false;
    bool keep_files_ = false;
};

void validate_perf_plan(const ToolPlan& plan) {
    refuse_tool_arguments(plan, {"-o", "--output", "--control", "-p", "--pid"});
    if (plan.stack_size && wanted_capture(plan).call_graph != CallGraph::dwarf)
        throw usage_error("--stack-size applies only to --call-graph=dwarf", "leave one of them out");
}

std::optional<Problem> find_missing_perf() {
    if (find_on_path("perf")) return std::nullopt;
    return Problem{.what = "perf is not on PATH",
                   .remedy = "install it: apt install linux-perf, dnf install perf, or conda's linux-perf"};
}

/// Judged by this host's perf; the nodes mostly have the same.
bool perf_can_compress() {
    const auto perf = find_on_path("perf");
    if (!perf) return true;
    const OwnedDescriptor output{memfd_create("perf-output", MFD_CLOEXEC)};
    const std::string log = "/proc/self/fd/" + std::to_string(output.get());
    const Assistant probe{std::array<std::string, 4>{*perf, "record", "-z", "-h"}, log};
    wait_until(std::chrono::steady_clock::now() + 30s, [&] { return !probe.is_running(); });
    return unknown_perf_option(file_text(log)) != "z";
}

std::uint64_t perf_bytes_per_minute(const ToolPlan& plan) {
    return data_rate(plan, wanted_capture(plan), perf_can_compress());
}

}  // namespace

constinit const Tool perf_tool{
    .name = "perf",
    .samples = true,
    .pauses = true,
    .validate = validate_perf_plan,
    .find_missing = find_missing_perf,
    .bytes_per_minute = perf_bytes_per_minute,
    .record = record_with<PerfRecording>,
};

}  // namespace mpiprof
