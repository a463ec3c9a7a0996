// Saves what wrappers/inject/mpi counts, as the record of wrappers/rundir/mpi_record.hpp.
#include <algorithm>
#include <map>

#include "wrappers/collector/kept_instances.hpp"
#include "wrappers/rank/collectors.hpp"
#include "wrappers/rank/mpi_processes.hpp"
#include "wrappers/rundir/mpi_record.hpp"
#include "wrappers/tools/pause_switch.hpp"

namespace mpiprof {
namespace {

/// By whether they are the main thread's, and by site.
using SiteSums = std::map<std::pair<bool, MpiSiteKey>, TimedMpiCall>;

void add_to(SiteSums& sums, bool is_main, MpiSiteKey site, const TimedMpiCall& more) {
    if (more.calls <= 0 || more.wall_ns < 0 || !is_valid_site(site)) return;
    TimedMpiCall& sum = sums[{is_main, site}];
    sum.function = mpi_function_names[static_cast<std::size_t>(function_of_site(site))];
    sum.return_address = return_address_of_site(site);
    sum.is_of_main_thread = is_main;
    sum.calls += more.calls;
    sum.wall_ns += more.wall_ns;
    sum.traffic += more.traffic;
}

TimedMpiCall amounts_of(const MpiTally& tally) {
    TimedMpiCall amounts{.calls = tally.calls,
                         .wall_ns = tally.wall_ns,
                         .traffic = {tally.bytes_sent, tally.bytes_received, tally.small_ns}};
    std::ranges::copy(tally.sizes, amounts.traffic.sizes.begin());
    return amounts;
}

/// Reading a page of the block makes it take memory, so this reads only what is in use.
void add_sites(SiteSums& sums, bool is_main, const MpiSites& sites) {
    for (const auto& [site, next, tally] : sites.table.entries())
        add_to(sums, is_main, site, amounts_of(tally));
    for (std::size_t function = 0; sites.is_full && function < sites.without_room.size(); ++function)
        add_to(sums, is_main, function, amounts_of(sites.without_room[function]));
}

void add_script_lines(SiteSums& sums, const MpiBlock& block) {
    const auto text = [](const auto& room) {
        return std::string{room.begin(), std::ranges::find(room, '\0')};
    };
    for (const auto& [key, next, line] : block.script_lines.entries()) {
        const auto site = sums.find({true, line.site});
        if (key == 0 || site == sums.end() || line.wall_ns <= 0) continue;
        site->second.script_calls.push_back(
            {text(line.function), text(line.file), std::max(line.line, 0), line.wall_ns});
    }
}

std::vector<TimedMpiCall> as_list(const SiteSums& sums) {
    std::vector<TimedMpiCall> calls;
    for (const auto& [key, sum] : sums) calls.push_back(sum);
    return calls;
}

std::vector<PeerTraffic> peers_of(const MpiBlock& block) {
    const auto total = [](const MessageCount& count) { return MessageTotal{count.messages, count.bytes}; };
    std::vector<PeerTraffic> peers;
    for (const auto& [key, next, peer] : block.peers.entries()) {
        if (key == 0 || (peer.sent.messages == 0 && peer.put.messages == 0 && peer.got.messages == 0))
            continue;
        peers.push_back({rank_of_peer_key(key), total(peer.sent), total(peer.put), total(peer.got)});
    }
    std::ranges::sort(peers, {}, &PeerTraffic::peer);
    return peers;
}

MpiArguments arguments_of(const MpiBlock& block) {
    if (block.abi == MpiAbi::not_started) return MpiArguments::not_read;
    if (block.abi == MpiAbi::unknown) return MpiArguments::unknown_abi;
    return block.has_overflowed ? MpiArguments::partly_read : MpiArguments::read;
}

/// Gives each process that calls MPI its block.
class MpiBlocks : public Collector {
public:
    MpiBlocks(ToolContext& context, Environment& environment) {
        environment.set(MpiBlock::variable, "1");
        context.mpi = &processes_;
    }

    OwnedDescriptor answer(const Request& request) override {
        if (!SharedMemory<MpiBlock>::is_asked_for(request)) return {};
        constexpr std::size_t most_blocks = 64;  // each takes a descriptor, and most are of ended processes
        if (++blocks_lent_ % most_blocks == 0) flush();
        MpiProcess& process = processes_.all.emplace_back();
        process.pid = request.own_pid();
        process.host_pid = request.sender;
        return process.block.lend();
    }

    void flush() override {
        processes_.all.remove_if([](const MpiProcess& process) { return !process.block.is_in_use(); });
    }

protected:
    MpiProcesses processes_;

private:
    std::size_t blocks_lent_ = 0;
};

class MpiTimes : public MpiBlocks {
public:
    MpiTimes(ToolContext& context, Environment& environment)
        : MpiBlocks{context, environment}, context_{context} {}

    void start(pid_t /*program*/) override { started_ = std::chrono::steady_clock::now(); }

    /// A process that ends between two ticks is taken to have ended at the first, so no time is invented.
    void tick() override {
        last_tick_ = std::chrono::steady_clock::now();
        for (MpiProcess& process : processes_.all) {
            if (process.block.is_in_use()) process.last_alive = last_tick_;
        }
        take_instances();
    }

    void save(Record& measured) override {
        take_instances();
        instances_.save(measured);
    }

    /// A process that has ended is saved for the last time.
    void flush() override {
        tick();
        for (auto process = processes_.all.begin(); process != processes_.all.end();) {
            const bool has_ended = !process->block.is_in_use();
            if (has_ended) take_instances_of(*process);
            save_calls(*process, process->last_alive, has_ended);
            process = has_ended ? processes_.all.erase(process) : std::next(process);
        }
    }

    void finish(const ProgramEnd& program, RankEnd& end) override {
        const auto all_have_ended = [this] {
            return std::ranges::none_of(processes_.all,
                                        [](const MpiProcess& process) { return process.block.is_in_use(); });
        };
        // The kernel may release a dead process's memory a moment late.
        if (!wait_until(std::chrono::steady_clock::now() + std::chrono::milliseconds{200}, all_have_ended)) {
            note_incomplete(
                end,
                {.what =
                     "a process kept running after the program ended, and its later MPI calls are missing",
                 .remedy = "let the program, or the script that starts it, wait for its children"});
        }
        for (const MpiProcess& process : processes_.all) {
            const bool ended_with_program = process.last_alive >= last_tick_;
            save_calls(process,
                       ended_with_program ? std::max(program.time, process.last_alive) : process.last_alive,
                       true);
        }
    }

private:
    void take_instances() {
        for (MpiProcess& process : processes_.all) take_instances_of(process);
        instances_.take_samples(*context_.call_paths, std::chrono::steady_clock::now());
    }

    void take_instances_of(MpiProcess& process) {
        instances_.take(process.block->instances, process.pid,
                        static_cast<std::uint32_t>(process.block->world_size));
    }

    /// The calls that have not returned count with their time up to `until`.
    SiteSums open_calls(const MpiBlock& block, Moment until) const {
        SiteSums sums;
        if (context_.pauses->block().is_paused()) return sums;
        for (const MpiThread& thread : block.used_threads()) {
            const Moment entered{std::chrono::nanoseconds{thread.entered_ns}};
            const std::int64_t so_far_ns = std::max(until - entered, Moment::duration{}).count();
            if (entered >= started_)
                add_to(sums, &thread == block.threads.data(), thread.site,
                       {.calls = 1, .wall_ns = so_far_ns});
        }
        return sums;
    }

    void save_calls(const MpiProcess& process, Moment until, bool is_final) {
        const MpiBlock& block = *process.block;
        SiteSums sums = earlier_images_[process.pid];
        add_sites(sums, true, block.main_sites);
        add_script_lines(sums, block);
        if (block.threads_used > 1) add_sites(sums, false, block.thread_sites);
        const SiteSums open = open_calls(block, until);
        for (const auto& [key, sum] : open) add_to(sums, key.first, key.second, sum);

        const std::int64_t so_far_ns = std::chrono::nanoseconds{until - started_}.count();
        MpiRecord record{.pid = process.pid,
                         .so_far_ns = is_final ? std::nullopt : std::optional{so_far_ns},
                         .world_size = block.world_size,
                         .world_rank = block.world_rank,
                         .arguments = arguments_of(block),
                         .calls = as_list(sums),
                         .open_calls = as_list(open),
                         .peers = peers_of(block)};
        context_.files->replace("mpi." + std::to_string(process.pid), [this, whole = std::move(record)] {
            write_mpi_record(context_.rank_folder, whole);
        });
        if (is_final) keep_for_next_image(process.pid, sums);
    }

    /// After an exec the pid's file has the calls of both programs. Addresses mean nothing in the next one.
    void keep_for_next_image(std::uint32_t pid, const SiteSums& sums) {
        SiteSums& kept = earlier_images_[pid] = {};
        for (const auto& [key, sum] : sums)
            add_to(kept, key.first, mpi_site(function_of_site(key.second), 0), sum);
    }

    ToolContext context_;
    Moment started_;
    Moment last_tick_;
    KeptInstances instances_;
    std::map<std::uint32_t, SiteSums> earlier_images_;
};

}  // namespace

std::unique_ptr<Collector> collect_mpi_times(ToolContext& context, Environment& environment) {
    return std::make_unique<MpiTimes>(context, environment);
}

std::unique_ptr<Collector> follow_mpi_calls(ToolContext& context, Environment& environment) {
    return std::make_unique<MpiBlocks>(context, environment);
}

}  // namespace mpiprof
