#include "wrappers/patches/patch_service.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <utility>

#include "wrappers/collector/shared_memory.hpp"
#include "wrappers/system/kernel.hpp"

namespace mpiprof {
namespace {

namespace fs = std::filesystem;

/// `mpiprof --plan-patches`. It stays, since an MPI library loads dozens of plug-ins.
class Planner {
public:
    explicit Planner(const PatchWishes& wishes) {
        std::array<int, 2> ends{-1, -1};
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
        socket_ = OwnedDescriptor{ends[0]};
        const OwnedDescriptor its_end{ends[1]};
        const std::vector<std::string> words{program(), planner_word, std::to_string(ends[1])};
        process_.emplace(words, "/dev/null", std::span{ends}.last(1));
        add_wishes(wishes_, wishes);
    }

    ModulePlan plan(const std::string& path) {
        Record question = wishes_;
        question.add_text("path", path);
        const std::optional<Record> answer =
            send_record(socket_.get(), question) ? receive_record(socket_.get()) : std::nullopt;
        std::vector<ModulePlan> plans = read_plans(answer.value_or(Record{}));
        if (!plans.empty()) return std::move(plans.front());
        throw Error{{.what = "files that the program loaded later were not patched",
                     .cause = program().string() + " plans their patches, and has failed on this host",
                     .remedy = "install all of mpiprof where the nodes can run it"}};
    }

private:
    static fs::path program() { return own_library_folder().parent_path().parent_path() / "bin/mpiprof"; }

    Record wishes_;
    OwnedDescriptor socket_;
    std::optional<Assistant> process_;
};

/// The process may have another root or working directory.
fs::path path_from_here(const Request& request) {
    const fs::path path = request.word(WordTag::path);
    const fs::path process = "/proc/" + std::to_string(request.sender);
    const fs::path seen = process / (path.is_absolute() ? "root" : "cwd") / path.relative_path();
    std::error_code error;
    const fs::path own = fs::canonical(seen, error);
    return fs::equivalent(own, seen, error) || !fs::exists(seen, error) ? (own.empty() ? path : own) : seen;
}

template <class Item>
void append_bytes(std::string& bytes, const Item& item) {
    bytes.append(reinterpret_cast<const char*>(&item), sizeof item);
}

void append_patch(std::string& bytes, const std::optional<Patch>& patch, std::size_t number, bool is_loop) {
    if (!patch || number >= PatchBlock::most_patches) return;
    std::string code = patch->code;
    code.resize((code.size() + 7) / 8 * 8);
    PatchHead head{patch->address, static_cast<std::uint32_t>(number),
                   static_cast<std::uint32_t>(patch->fixups.size()), static_cast<std::uint32_t>(code.size()),
                   is_loop};
    std::ranges::copy(patch->original, head.original.begin());
    std::ranges::copy(patch->replacement, head.replacement.begin());
    append_bytes(bytes, head);
    for (const Fixup& fixup : patch->fixups) append_bytes(bytes, fixup);
    bytes += code;
}

OwnedDescriptor patch_file(const ServedPlan& served) {
    std::string bytes;
    std::size_t number = served.first_number;
    for (const PlannedProbe& probe : served.plan.probes) append_patch(bytes, probe.patch, number++, false);
    for (const PlannedLoop& loop : served.plan.loops) append_patch(bytes, loop.patch, number++, true);
    if (bytes.empty()) return {};
    OwnedDescriptor file{memfd_create("patches", MFD_CLOEXEC)};
    if (write(file.get(), bytes.data(), bytes.size()) == std::ssize(bytes)) return file;
    throw Error{{.what = "cannot pass patches to the program: " + system_message(errno),
                 .remedy = "check the limits on files and memory: ulimit -f -n -v"}};
}

class PatchService : public Collector {
public:
    PatchService(PatchWishes wishes, const fs::path& run, fs::path rank_folder)
        : wishes_{std::move(wishes)},
          rank_folder_{std::move(rank_folder)},
          prepared_{read_plans(read_record(patch_plans_path(run)).value_or(Record{}))} {
        block_->fork_may_move_pinned_pages = kernel_version() < std::pair{5, 12};
    }

    OwnedDescriptor answer(const Request& request) override {
        if (SharedMemory<PatchBlock>::is_asked_for(request)) return block_.lend();
        if (request.kind != RankRequest::patch) return {};
        const std::string mark = request.word(WordTag::identity);
        const auto is_it = [&](const ServedPlan& served) { return served.plan.mark == mark; };
        if (const auto known = std::ranges::find_if(served_, is_it); known != served_.end())
            return patch_file(*known);
        const ServedPlan& served = served_.emplace_back(ServedPlan{plan_for(mark, request), next_number_});
        next_number_ += served.plan.probes.size() + served.plan.loops.size();
        return patch_file(served);
    }

    void flush() override {
        if (!wishes_.loops.empty()) write_timed_loops(rank_folder_, loop_results(served_, *block_));
    }

    void save(Record& measured) override {
        for (const ProbeLine& probe : probe_results(served_, *block_)) add_probe_line(measured, probe);
    }

    void finish(const ProgramEnd& /*program*/, RankEnd& end) override {
        planner_.reset();
        flush();
        if (served_.empty()) {
            return add_warning(end, {.what = "nothing was patched, because mpiprof never entered the program",
                                     .remedy = "link the program dynamically, against glibc"});
        }
        std::vector<ModulePlan> plans;
        for (const ServedPlan& served : served_)
            plans.push_back({.fulfilled = served.plan.fulfilled, .near_names = served.plan.near_names});
        for (const Problem& problem : unfulfilled_wishes(wishes_, plans)) add_warning(end, problem);
    }

private:
    ModulePlan plan_for(const std::string& mark, const Request& request) {
        if (const auto plan = std::ranges::find(prepared_, mark, &ModulePlan::mark); plan != prepared_.end())
            return std::exchange(*plan, {});
        if (wishes_.probes.empty() && std::ranges::count(wishes_.loops, mark, &WishedLoop::mark) == 0)
            return {mark};
        if (!planner_) planner_.emplace(wishes_);
        ModulePlan plan = planner_->plan(path_from_here(request));
        if (plan.path.starts_with("/proc/")) plan.path = request.word(WordTag::path);
        return plan.mark == mark ? plan : ModulePlan{mark};  // else the file has changed since its load
    }

    PatchWishes wishes_;
    fs::path rank_folder_;
    std::vector<ModulePlan> prepared_;
    std::optional<Planner> planner_;
    std::vector<ServedPlan> served_;
    std::size_t next_number_ = 1;
    SharedMemory<PatchBlock> block_;
};

}  // namespace

std::unique_ptr<Collector> serve_patches(PatchWishes wishes, const fs::path& run, const fs::path& rank_folder,
                                         Environment& environment) {
    environment.set(PatchBlock::variable, "1");
    return std::make_unique<PatchService>(std::move(wishes), run, rank_folder);
}

}  // namespace mpiprof
