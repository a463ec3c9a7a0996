#include "wrappers/rank/collectors.hpp"

#include <algorithm>
#include <future>
#include <map>

#include "wrappers/inject/runtime/freestanding/system_call.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/rank/spawned.hpp"
#include "wrappers/rundir/sample_block.hpp"
#include "wrappers/rundir/shared_blocks.hpp"

namespace mpiprof {
namespace {

/// Left free for the ranks' records, and for the program's own output.
constexpr std::uint64_t disk_reserve = 1 << 20;
constexpr std::uint64_t fastest_bytes_per_second = 32 << 20;

std::uint64_t free_bytes(const std::filesystem::path& folder) {
    std::error_code unknown;
    const std::filesystem::space_info space = std::filesystem::space(folder, unknown);
    return unknown || space.capacity == 0 ? UINT64_MAX : space.available;
}

class SizeLimit : public Collector {
public:
    SizeLimit(ToolRecording& recording, ToolContext context)
        : recording_{recording}, context_{std::move(context)} {}

    /// It asks the file system the less often, the more room is left.
    void tick() override {
        const auto now = std::chrono::steady_clock::now();
        const auto recorded =
            !reason_for_stop_ && now >= next_look_ ? recording_.recorded_bytes() : std::nullopt;
        if (!recorded) return;
        const std::uint64_t limit = context_.plan.max_size;
        const std::optional<std::uint64_t> on_disk = ask_for_free_bytes();
        if (*recorded >= limit) {
            reason_for_stop_ = {
                .what = "the recording ended at its limit of " + format_size(limit) +
                        "; the program kept running",
                .remedy =
                    "raise --max-size, or choose a shorter run; perf and pprof also write less at a lower --frequency"};
        } else if (on_disk && *on_disk < disk_reserve) {
            reason_for_stop_ = unwritten_profile("the disk is full");
        }
        if (reason_for_stop_) return recording_.stop();
        const std::chrono::seconds safe_for{std::min(limit - *recorded, on_disk.value_or(0)) /
                                            fastest_bytes_per_second};
        next_look_ = now + std::min(safe_for, context_.flush_interval);
    }

    void finish(const ProgramEnd& /*program*/, RankEnd& end) override {
        if (reason_for_stop_) note_incomplete(end, *reason_for_stop_);
    }

private:
    /// Nothing while a slow file system has not answered.
    std::optional<std::uint64_t> ask_for_free_bytes() {
        if (!free_bytes_.valid()) {
            const auto answer = std::make_shared<std::promise<std::uint64_t>>();
            free_bytes_ = answer->get_future();
            context_.files->add(
                [answer, folder = context_.rank_folder] { answer->set_value(free_bytes(folder)); });
        }
        if (free_bytes_.wait_for(std::chrono::milliseconds{5}) != std::future_status::ready)
            return std::nullopt;
        return free_bytes_.get();
    }

    ToolRecording& recording_;
    ToolContext context_;
    Deadline next_look_{};
    std::future<std::uint64_t> free_bytes_;
    std::optional<Problem> reason_for_stop_;
};

void check_unmeasured(const RankFolder& folder, RankEnd& end) {
    for (const auto& [pid, file] : folder.process_records("unmeasured")) {
        add_warning(
            end,
            {.what =
                 "a process could not reach mpiprof-rank, so its MPI times, pauses, regions and samples are missing",
             .cause =
                 "it ran out of descriptors, ran as another user, or ran in a sandbox with a seccomp filter and a user namespace",
             .remedy = "raise ulimit -n, or start `mpiprof exec` as that user or inside that sandbox"});
        const std::string blocks = file_text(file);
        for (const char* block : {SampleBlock::variable, RegionBlock::variable}) {
            if (blocks.empty() || blocks.find(block) != std::string::npos) end.profile_complete = false;
        }
    }
}

class LoadRecords : public Collector {
public:
    LoadRecords(Plan plan, std::filesystem::path folder, FileWriter& writer)
        : plan_{std::move(plan)}, folder_{std::move(folder)}, writer_{writer} {}

    OwnedDescriptor answer(const Request& request) override {
        if (request.kind == RankRequest::append_loads)
            writer_.add(
                [this, pid = request.own_pid(), lines = request.word(WordTag::text)] { append(pid, lines); });
        return {};
    }

    /// Other hosts see what is written to a network file system when the file is closed.
    void flush() override {
        writer_.add([this] { files_.clear(); });
    }

    void finish(const ProgramEnd& /*program*/, RankEnd& end) override {
        files_.clear();
        if (failure_) add_warning(end, *failure_);
        const RankFolder folder = RankFolder::listed(folder_);
        check_unmeasured(folder, end);
        for (const LoaderOutcome& outcome :
             {check_loader(plan_.loader, folder, end.exit_code), check_children(plan_, folder)}) {
            if (outcome.violation) end.failure = outcome.violation;
            end.warnings.insert(end.warnings.end(), outcome.warnings.begin(), outcome.warnings.end());
        }
    }

private:
    void append(std::uint32_t pid, std::string_view lines) {
        const int file = file_of(pid);
        const int error = file >= 0 ? write_all(file, lines) : errno;
        if (error == 0 || failure_) return;
        failure_ = {.what = "cannot record a library that was loaded: " + system_message(error),
                    .remedy = "check the space in the run directory, and ulimit -n"};
    }

    int file_of(std::uint32_t pid) {
        constexpr std::size_t most_open_files = 16;
        if (const auto known = files_.find(pid); known != files_.end()) return known->second.get();
        if (files_.size() == most_open_files) files_.clear();
        const std::filesystem::path path = folder_ / ("process." + std::to_string(pid) + ".txt");
        const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
        if (file >= 0) files_.emplace(pid, file);
        return file;
    }

    Plan plan_;
    std::filesystem::path folder_;
    FileWriter& writer_;

    // While the program runs, only the writer's thread uses these.
    std::map<std::uint32_t, OwnedDescriptor> files_;
    std::optional<Problem> failure_;
};

}  // namespace

std::unique_ptr<Collector> limit_size(ToolRecording& recording, const ToolContext& context) {
    return std::make_unique<SizeLimit>(recording, context);
}

std::unique_ptr<Collector> collect_loads(const Plan& plan, const std::filesystem::path& rank_folder,
                                         FileWriter& writer) {
    return std::make_unique<LoadRecords>(plan, rank_folder, writer);
}

}  // namespace mpiprof
