// py-spy, attached to each Python process of the rank as it appears. It only reads the process's memory, and
// stops it only where the user asks for --native.
//
// py-spy writes only when it ends. So each flush ends it and starts another, and this collector adds up their
// folded stacks in one file, which outlives a SIGKILL.
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <utility>

#include "wrappers/collector/file_writer.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/record.hpp"
#include "wrappers/tools/tool.hpp"

namespace mpiprof {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t py_spy_frequency = 100;

/// Before this, py-spy may not yet answer SIGINT with its samples, and has few.
constexpr std::chrono::seconds py_spy_start_time{1};

std::string proc_folder(pid_t process) {
    return "/proc/" + std::to_string(process);
}

/// Empty for a process that has ended.
std::string program_name_of(pid_t process) {
    std::error_code ended;
    return std::filesystem::read_symlink(proc_folder(process) + "/exe", ended).filename();
}

bool runs_python(pid_t process) {
    return program_name_of(process).starts_with("python") ||
           file_text(proc_folder(process) + "/maps").find("/libpython") != std::string::npos;
}

std::vector<std::string> py_spy_command(const ToolPlan& plan, const std::vector<std::string>& last_words) {
    std::vector<std::string> words{find_on_path("py-spy").value_or("py-spy"),
                                   "record",
                                   "--format=raw",
                                   "--full-filenames",
                                   "--threads",
                                   "--rate=" + std::to_string(plan.frequency.value_or(py_spy_frequency))};
    const auto must_stop_threads = [](const std::string& word) {
        return is_one_of(word, {"-n", "--native"});
    };
    if (std::ranges::none_of(plan.arguments, must_stop_threads)) words.emplace_back("--nonblocking");
    words.insert(words.end(), plan.arguments.begin(), plan.arguments.end());
    words.insert(words.end(), last_words.begin(), last_words.end());
    return words;
}

/// A file in memory, so that only the sum reaches the shared file system.
struct MemoryFile {
    OwnedDescriptor descriptor{memfd_create("py-spy", MFD_CLOEXEC)};
    std::string path = "/proc/self/fd/" + std::to_string(descriptor.get());
};

/// One py-spy.
struct Spy {
    Spy(const ToolPlan& plan, pid_t target)
        : python{target},
          process{py_spy_command(plan, {"--pid=" + std::to_string(target), "--output=" + stacks.path}),
                  log.path, std::array{stacks.descriptor.get()}} {}

    bool has_attached() const { return file_text(log.path).find("Sampling process") != std::string::npos; }

    /// How often it could not read a stack. Its last message says that, as in "Samples: 317 Errors: 2".
    std::optional<std::uint64_t> missed_samples() const {
        constexpr std::string_view key = " Errors: ";
        const std::string text = file_text(log.path);
        const std::size_t place = text.rfind(key);
        if (place == std::string::npos) return std::nullopt;
        return parse_integer<std::uint64_t>(
            split(std::string_view{text}.substr(place + key.size()), '\n').front());
    }

    pid_t python;
    Deadline started = std::chrono::steady_clock::now();
    bool owes_samples = false;
    MemoryFile stacks;
    MemoryFile log;
    Assistant process;
};

/// A process of the rank, which may come to run Python.
struct SpiedProcess {
    std::unique_ptr<Spy> spy;
    unsigned refusals = 0;  ///< in a row
    Deadline next_attempt;
};

class PySpyRecording : public ToolRecording {
public:
    explicit PySpyRecording(ToolContext context) : context_{std::move(context)} {}

    void attach(pid_t program, const Environment& /*environment*/) override {
        if (!context_.plan.arguments.empty()) check_arguments();
        processes_.try_emplace(program);
    }

    /// The kernel's list of children has only those of the first thread.
    OwnedDescriptor answer(const Request& request) override {
        if (!is_stopped_ && request.sender > 0) processes_.try_emplace(request.sender);
        return {};
    }

    bool look() override {
        std::vector<pid_t> children;
        for (auto& [pid, process] : processes_) {
            if (process.spy && !process.spy->process.is_running()) note_end(process);
            if (!process.spy) try_to_spy(pid, process);
            const std::string list =
                file_text(proc_folder(pid) + "/task/" + std::to_string(pid) + "/children");
            for (const std::string_view word : split(list, ' ')) {
                if (const auto child = parse_integer<pid_t>(word)) children.push_back(*child);
            }
        }
        for (const pid_t child : children) processes_.try_emplace(child);
        std::erase_if(processes_, [](const auto& entry) {
            return !entry.second.spy && program_name_of(entry.first).empty();
        });
        collect_until(std::chrono::steady_clock::now());
        return false;
    }

    void flush() override {
        for (auto& [pid, process] : processes_) {
            if (!process.spy || !process.spy->has_attached()) continue;
            retire(process);
            try_to_spy(pid, process);
        }
        collect_until(std::chrono::steady_clock::now() + 200ms);
    }

    std::optional<std::uint64_t> recorded_bytes() const override { return saved_bytes_; }

    void stop() override {
        is_stopped_ = true;
        for (auto& [pid, process] : processes_) retire(process);
        processes_.clear();
    }

    void finish(const ProgramEnd& program, RankEnd& end) override {
        stop();
        if (!collect_until(program.deadline) || has_lost_spy_) {
            note_incomplete(end,
                            {.what = "py-spy did not write all of its samples, so the profile is incomplete",
                             .cause = "it was killed, or did not end in time",
                             .remedy = "check that the node has free memory, and run the job again"});
        }
        if (!refusals_.empty()) note_incomplete(end, refusal_problem(refusals_.begin()->second));
        if (!has_seen_python_) {
            note_incomplete(end,
                            {.what = "no process of this rank ran Python, so py-spy has recorded nothing",
                             .remedy = "for a compiled program, leave out --tool"});
        }
    }

private:
    void check_arguments() const {
        const MemoryFile log;
        const Assistant probe{py_spy_command(context_.plan, {"--help"}), log.path};
        wait_until(std::chrono::steady_clock::now() + 60s, [&] { return !probe.is_running(); });
        const std::string said = file_text(log.path);
        if (!said.starts_with("error")) return;
        throw Error{{.what = "py-spy refuses a --tool-arg",
                     .cause = std::string{split(said, '\n').front()},
                     .remedy = "py-spy record --help lists its options"}};
    }

    static Problem refusal_problem(const std::string& log) {
        if (log.find("Permission Denied") == std::string::npos) {
            return {
                .what = "py-spy cannot read the Python interpreter",
                .cause = log,
                .remedy = "install a py-spy that knows this version of Python: pip install --upgrade py-spy"};
        }
        return {.what = "py-spy is not allowed to read the Python process",
                .cause = "kernel.yama.ptrace_scope forbids it, or the process has made itself private",
                .remedy =
                    "if a script starts Python, put exec before that command; otherwise ask for "
                    "kernel.yama.ptrace_scope=0"};
    }

    void try_to_spy(pid_t pid, SpiedProcess& process) {
        if (std::chrono::steady_clock::now() < process.next_attempt || !runs_python(pid)) return;
        has_seen_python_ = true;
        process.spy = std::make_unique<Spy>(context_.plan, pid);
    }

    /// py-spy also gives up on an interpreter that is still starting, or already ending.
    void note_end(SpiedProcess& process) {
        const pid_t python = process.spy->python;
        if (process.spy->has_attached()) {
            process.refusals = 0;
        } else if (runs_python(python)) {
            process.next_attempt =
                std::chrono::steady_clock::now() + 10ms * (1U << std::min(process.refusals, 11U));
            if (++process.refusals >= 2) refusals_[python] = file_text(process.spy->log.path);
        }
        retire(process);
    }

    void retire(SpiedProcess& process) {
        if (!process.spy) return;
        process.spy->owes_samples =
            process.spy->has_attached() &&
            std::chrono::steady_clock::now() > process.spy->started + py_spy_start_time;
        process.spy->process.interrupt();
        retired_.push_back(std::move(process.spy));
    }

    /// Adds what the retired ones have written, and saves the sum. False where one of them still runs.
    bool collect_until(Deadline deadline) {
        const std::size_t count = retired_.size();
        const bool have_ended = wait_until(deadline, [this] {
            for (std::unique_ptr<Spy>& spy : retired_) {
                if (!spy->process.is_running()) add_stacks(*std::exchange(spy, nullptr));
            }
            std::erase(retired_, nullptr);
            return retired_.empty();
        });
        if (retired_.size() != count) save_stacks();
        return have_ended;
    }

    void add_stacks(const Spy& spy) {
        // As py-spy itself would name the process, but without its arguments.
        const std::string root = "process " + std::to_string(spy.python) + ":\"python\";";
        const std::string text = file_text(spy.stacks.path);
        for (const std::string_view line : split(text, '\n')) {
            const std::size_t space = line.rfind(' ');
            if (const auto count = parse_integer<std::uint64_t>(line.substr(space + 1)))
                samples_[root + std::string{line.substr(0, space)}] += *count;
        }
        const std::optional<std::uint64_t> missed = spy.missed_samples();
        if (missed.value_or(0) != 0) samples_[root + "[not sampled]"] += *missed;
        if (spy.has_attached()) refusals_.erase(spy.python);
        has_lost_spy_ = has_lost_spy_ || (text.empty() && !missed && spy.owes_samples);
    }

    void save_stacks() {
        // The flame graph tools pass over this line.
        std::string text =
            "# " + std::to_string(context_.plan.frequency.value_or(py_spy_frequency)) + " samples a second\n";
        for (const auto& [stack, count] : samples_) text += stack + ' ' + std::to_string(count) + '\n';
        saved_bytes_ = text.size();
        context_.files->replace("py-spy", [file = context_.rank_folder / "py-spy.folded",
                                           content = std::move(text)] { replace_file(file, content); });
    }

    ToolContext context_;
    std::map<pid_t, SpiedProcess> processes_;
    std::vector<std::unique_ptr<Spy>> retired_;  ///< told to end, and not yet collected
    std::map<std::string, std::uint64_t> samples_;
    std::map<pid_t, std::string> refusals_;  ///< what py-spy last said of each process that it cannot read
    std::uint64_t saved_bytes_ = 0;
    bool has_seen_python_ = false;
    bool has_lost_spy_ = false;
    bool is_stopped_ = false;
};

void validate_py_spy_plan(const ToolPlan& plan) {
    ToolPlan others = plan;
    others.frequency.reset();
    refuse_sampling_options(others);
    refuse_tool_arguments(plan, {"-o", "--output", "-f", "--format", "-p", "--pid", "-d", "--duration", "-s",
                                 "--subprocesses"});
}

}  // namespace

constinit const Tool py_spy_tool{
    .name = "py-spy",
    .samples = true,
    .validate = validate_py_spy_plan,
    .find_missing = []() -> std::optional<Problem> {
        if (find_on_path("py-spy")) return std::nullopt;
        return Problem{.what = "py-spy is not on PATH",
                       .remedy =
                           "install it, which needs no root: pip install py-spy, or conda install -c "
                           "conda-forge py-spy"};
    },
    .record = record_with<PySpyRecording>,
};

}  // namespace mpiprof
