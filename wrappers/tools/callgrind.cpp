// valgrind's callgrind: exact instruction counts and call arcs.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "wrappers/rundir/layout.hpp"
#include "wrappers/tools/pause_switch.hpp"
#include "wrappers/tools/tool.hpp"
#include "wrappers/tools/valgrind.hpp"

namespace mpiprof {
namespace {

/// callgrind has no clock to dump by. It runs about this many basic blocks in a second.
constexpr std::int64_t blocks_per_second = 30'000'000;

#ifdef __aarch64__  // see resolver/pipeline/lost_returns.hpp
constexpr const char* callgrind_notice =
    "callgrind runs the program about 50 times slower, and on AArch64 may assign costs to the wrong functions; "
    "--tool=cachegrind does not";
#else
constexpr const char* callgrind_notice =
    "callgrind runs the program about 50 times slower; choose a small input";
#endif

bool ends_with_totals(const std::filesystem::path& file) {
    constexpr std::streamoff tail_size = 1024;
    std::ifstream stream{file, std::ios::binary | std::ios::ate};
    stream.seekg(std::max<std::streamoff>(stream.tellg() - tail_size, 0));
    std::string tail(tail_size, '\0');
    stream.read(tail.data(), tail_size);
    return tail.find("\ntotals:") != std::string::npos;
}

class CallgrindRecording : public ValgrindRecording {
public:
    explicit CallgrindRecording(const ToolContext& context) : ValgrindRecording{context, "callgrind"} {
        context.pauses->block().under_callgrind = true;
    }

    /// Without instrumentation no blocks are counted, so no further dumps come.
    void stop() override {
        context().pauses->block().stopped = true;
        tell_processes(std::array<std::string, 2>{"instrumentation", "off"});
    }

private:
    void check_files(RankEnd& end) const override {
        if (all_dumps_are_whole()) return;
        note_incomplete(
            end,
            {.what = "callgrind did not write its last counts, so the profile is incomplete",
             .cause = "a process was killed with SIGKILL, the disk was full, or valgrind refused to start",
             .remedy =
                 "check the free disk space, and compare any --tool-arg with `valgrind --tool=callgrind -h`"});
    }

    std::vector<std::string> tool_options() const override {
        return {"--callgrind-out-file=" + file_pattern("callgrind.out."), "--dump-instr=yes",
                context().plan.start_paused ? "--instr-atstart=no" : "--instr-atstart=yes",
                "--dump-every-bb=" + std::to_string(blocks_per_second * context().flush_interval.count()),
                // A child inherits the counts that are not dumped yet, and would report them again.
                "--dump-before=fork"};
    }

    bool all_dumps_are_whole() const {
        std::vector<std::filesystem::path> dumps = list_profiles(context().rank_folder);
        // With --separate-threads, FILE stays empty beside FILE-01.
        std::erase_if(dumps, [](const std::filesystem::path& file) {
            return access((file.string() + "-01").c_str(), F_OK) == 0 && unlink(file.c_str()) == 0;
        });
        return !dumps.empty() && std::ranges::all_of(dumps, ends_with_totals);
    }
};

}  // namespace

constinit const Tool callgrind_tool{
    .name = "callgrind",
    .pauses = true,
    .notice = callgrind_notice,
    .validate = validate_valgrind_plan,
    .find_missing = find_missing_valgrind,
    .bytes_per_minute = [](const ToolPlan&) { return std::uint64_t{2} << 20; },
    .record = record_with<CallgrindRecording>,
};

}  // namespace mpiprof
