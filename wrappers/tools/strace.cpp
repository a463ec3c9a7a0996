// strace, attached to the waiting program, so that it is neither its parent nor subject to its loader's
// variables.
#include "wrappers/message/words.hpp"
#include "wrappers/system/processes.hpp"
#include "wrappers/tools/tool.hpp"

namespace mpiprof {
namespace {

using namespace std::chrono_literals;

class StraceRecording : public ToolRecording {
public:
    explicit StraceRecording(ToolContext context) : context_{std::move(context)} {}

    void attach(pid_t program, const Environment& /*environment*/) override {
        // -s 0 keeps the contents of buffers, which may be secrets, out of the trace; paths stay whole.
        std::vector<std::string> words{
            find_on_path("strace").value_or("strace"), "-f", "-T", "-s", "0", "-o", trace_file()};
        words.insert(words.end(), context_.plan.arguments.begin(), context_.plan.arguments.end());
        words.insert(words.end(), {"-p", std::to_string(program)});
        const std::filesystem::path log = context_.rank_folder / "strace.log";
        strace_.emplace(words, log);

        const std::string status = "/proc/" + std::to_string(program) + "/status";
        const auto is_traced = [&] { return file_text(status).find("TracerPid:\t0\n") == std::string::npos; };
        wait_until(std::chrono::steady_clock::now() + 60s,
                   [&] { return is_traced() || !strace_->is_running(); });
        if (is_traced()) return;
        throw Error{
            {.what = "strace cannot trace the program",
             .cause = file_text(log),
             .remedy =
                 "check any --tool-arg; where ptrace is forbidden, ask for kernel.yama.ptrace_scope=1"}};
    }

    void stop() override { strace_->interrupt(); }

    std::optional<std::uint64_t> recorded_bytes() const override { return size_of_file(trace_file()); }

    void finish(const ProgramEnd& program, RankEnd& end) override {
        const auto has_ended = [&] { return !strace_->is_running(); };
        // It stays for as long as any child of the program does.
        if (!wait_until(std::min(program.deadline, std::chrono::steady_clock::now() + 1s), has_ended)) stop();
        if (!wait_until(program.deadline, has_ended)) end.profile_complete = false;
    }

private:
    std::filesystem::path trace_file() const { return context_.rank_folder / "strace.txt"; }

    ToolContext context_;
    std::optional<Assistant> strace_;
};

}  // namespace

constinit const Tool strace_tool{
    .name = "strace",
    .notice = "strace makes every system call much slower, and a rank that waits in MPI makes many",
    .validate =
        [](const ToolPlan& plan) {
            refuse_sampling_options(plan);
            refuse_tool_arguments(plan, {"-o", "--output", "-ff", "-c", "--summary-only"});
        },
    .find_missing = []() -> std::optional<Problem> {
        if (find_on_path("strace")) return std::nullopt;
        return Problem{.what = "strace is not on PATH",
                       .remedy = "install it: apt install strace, or conda's strace"};
    },
    .bytes_per_minute = [](const ToolPlan&) { return std::uint64_t{100} << 20; },
    .record = record_with<StraceRecording>,
};

}  // namespace mpiprof
