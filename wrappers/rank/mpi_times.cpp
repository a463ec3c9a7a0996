// Saves what wrappers/inject/mpi counts. wrappers/rundir/mpi_record.hpp reads it.
#include <algorithm>
#include <list>
#include <map>
#include <sstream>

#include "wrappers/collector/shared_memory.hpp"
#include "wrappers/collector/slices.hpp"
#include "wrappers/rank/collectors.hpp"
#include "wrappers/rundir/record.hpp"
#include "wrappers/tools/pause_switch.hpp"

namespace mpiprof {
namespace {

struct SiteSum {
    std::uint64_t calls = 0;
    std::int64_t wall_ns = 0;
};

using SiteSums = std::map<MpiSite, SiteSum>;

void add_to(SiteSums& sums, MpiSite site, std::uint64_t calls, std::int64_t wall_ns) {
    if (calls == 0 || wall_ns < 0 || site % (1U << mpi_function_bits) >= mpi_function_names.size()) return;
    sums[site].calls += calls;
    sums[site].wall_ns += wall_ns;
}

void add_site_lines(Record& record, const std::string& key, const SiteSums& sums) {
    for (const auto& [site, sum] : sums) {
        std::ostringstream address;
        address << std::hex << (site >> mpi_function_bits);
        record.add(key, {std::string{mpi_function_names[site % (1U << mpi_function_bits)]}, address.str(),
                         std::to_string(sum.calls), std::to_string(sum.wall_ns)});
    }
}

struct TimedProcess {
    std::uint32_t pid = 0;
    SharedMemory<MpiBlock> block;
    Moment last_alive = std::chrono::steady_clock::now();
};

class MpiTimes : public Collector {
public:
    explicit MpiTimes(ToolContext context) : context_{std::move(context)} {}

    void start(pid_t /*program*/) override { started_ = std::chrono::steady_clock::now(); }

    OwnedDescriptor answer(const Request& request) override {
        if (!SharedMemory<MpiBlock>::is_asked_for(request)) return {};
        constexpr std::size_t most_blocks = 64;  // each takes a descriptor, and most are of ended processes
        if (++blocks_lent_ % most_blocks == 0) flush();
        TimedProcess& process = processes_.emplace_back();
        process.pid = request.own_pid();
        return process.block.lend();
    }

    /// A process that ends between two ticks is taken to have ended at the first, so no time is invented.
    void tick() override {
        last_tick_ = std::chrono::steady_clock::now();
        for (TimedProcess& process : processes_) {
            if (process.block.is_in_use()) process.last_alive = last_tick_;
        }
    }

    /// A process that has ended is saved for the last time. If that fails, it stays for the next try.
    void flush() override {
        tick();
        for (auto process = processes_.begin(); process != processes_.end();) {
            const bool has_ended = !process->block.is_in_use();
            save_calls(*process, process->last_alive, has_ended);
            process = has_ended ? processes_.erase(process) : std::next(process);
        }
    }

    void finish(const ProgramEnd& program, RankEnd& end) override {
        const auto all_have_ended = [this] {
            return std::ranges::none_of(
                processes_, [](const TimedProcess& process) { return process.block.is_in_use(); });
        };
        // The kernel may release a dead process's memory a moment late.
        if (!wait_until(std::chrono::steady_clock::now() + std::chrono::milliseconds{200}, all_have_ended)) {
            note_incomplete(
                end,
                {.what =
                     "a process kept running after the program ended, and its later MPI calls are missing",
                 .remedy = "let the program, or the script that starts it, wait for its children"});
        }
        for (const TimedProcess& process : processes_) {
            const bool ended_with_program = process.last_alive >= last_tick_;
            save_calls(process,
                       ended_with_program ? std::max(program.time, process.last_alive) : process.last_alive,
                       true);
        }
    }

private:
    /// The calls that have not returned count with their time up to `until`.
    SiteSums open_calls(const MpiBlock& block, Moment until) const {
        SiteSums sums;
        if (context_.pauses->block().is_paused()) return sums;
        for (const MpiThread& thread : block.threads) {
            const Moment started{std::chrono::nanoseconds{thread.started_ns.load()}};
            if (started >= started_)
                add_to(sums, thread.site, 1, std::max(until - started, Moment::duration{}).count());
        }
        return sums;
    }

    void save_calls(const TimedProcess& process, Moment until, bool is_final) {
        SiteSums sums = earlier_images_[process.pid];
        for (const MpiTally& tally : process.block->tallies)
            add_to(sums, tally.site, tally.calls, tally.wall_ns);
        const SiteSums open = open_calls(*process.block, until);
        for (const auto& [site, sum] : open) add_to(sums, site, sum.calls, sum.wall_ns);

        Record record;
        record.add("total-follows", {});
        if (!is_final) record.add_number("so-far", std::chrono::nanoseconds{until - started_}.count());
        if (const int size = process.block->world_size; size > 0) record.add_number("world-size", size);
        add_site_lines(record, "call", sums);
        add_site_lines(record, "open", open);
        std::uint64_t total = 0;
        for (const auto& [site, sum] : sums) total += sum.calls + static_cast<std::uint64_t>(sum.wall_ns);
        record.add_number("total", total);
        write_record(context_.rank_folder / ("mpi." + std::to_string(process.pid) + ".txt"), record);
        if (is_final) keep_for_next_image(process.pid, sums);
    }

    /// After an exec the pid's file has the calls of both programs. Addresses mean nothing in the next one.
    void keep_for_next_image(std::uint32_t pid, const SiteSums& sums) {
        SiteSums& kept = earlier_images_[pid] = {};
        for (const auto& [site, sum] : sums)
            add_to(kept, site % (1U << mpi_function_bits), sum.calls, sum.wall_ns);
    }

    ToolContext context_;
    Moment started_;
    Moment last_tick_;
    std::size_t blocks_lent_ = 0;
    std::list<TimedProcess> processes_;  ///< the oldest first
    std::map<std::uint32_t, SiteSums> earlier_images_;
};

}  // namespace

std::unique_ptr<Collector> collect_mpi_times(const ToolContext& context, Environment& environment) {
    environment.set(MpiBlock::variable, "1");
    return std::make_unique<MpiTimes>(context);
}

}  // namespace mpiprof
