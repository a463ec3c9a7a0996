// Follows over time how many MPI calls a rank makes and how much it sends, and counts the program's steps.
//
// A step is one call at a site that the main loop passes throughout. Of several such sites, the one whose
// calls thin out least is taken. So a solver that needs fewer iterations, or output that gets rarer, is no
// slowdown.
#include <algorithm>
#include <map>
#include <span>

#include "wrappers/collector/amount_series.hpp"
#include "wrappers/rank/collectors.hpp"
#include "wrappers/rank/mpi_processes.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t most_followed_sites = 512;
constexpr std::int64_t fewest_calls_of_loop = 16;

/// The number of such calls tells how long the rank waited, and not how far it came.
bool may_be_poll(MpiFunction function) {
    const std::string_view name = mpi_function_names[static_cast<std::size_t>(function)];
    return kind_of(function) == MpiKind::peek || name.starts_with("MPI_Test") || name == "MPI_Win_test" ||
           name == "MPI_Iprobe" || name == "MPI_Improbe";
}

/// The calls at one site, from its first to its last.
struct SiteCourse {
    const AmountSeries* calls = nullptr;
    std::int64_t length_ns = 0;
    std::array<double, 4> quarters{};

    explicit SiteCourse(const AmountSeries& series) : calls{&series} {
        const std::vector<std::int64_t>& all = series.slices().values();
        const std::span<const std::int64_t> used{
            std::ranges::find_if(all, [](std::int64_t count) { return count != 0; }), all.end()};
        length_ns = std::ssize(used) * series.slices().slice_ns();
        // Each slice counts four times, so that the quarters are equally long.
        for (std::size_t part = 0; part < 4 * used.size(); ++part)
            quarters[part / used.size()] += static_cast<double>(used[part / 4]);
    }

    bool has_no_gap() const { return std::ranges::min(quarters) > 0; }
    double late_to_early() const { return (quarters[2] + quarters[3]) / (quarters[0] + quarters[1]); }
};

class MpiCourse : public Collector {
public:
    explicit MpiCourse(const MpiProcesses& processes) : processes_{processes} {}

    bool look() override {
        read_until(std::chrono::steady_clock::now());
        return false;
    }

    void finish(const ProgramEnd& program, RankEnd& /*end*/) override {
        read_until(std::max(program.time, last_look_));
    }

    void save(Record& measured) override {
        calls_.save(measured, series_names::mpi_calls, "calls");
        messages_.save(measured, series_names::messages, "messages");
        bytes_.save(measured, series_names::bytes_sent, "bytes");
        if (const AmountSeries* const steps = choose_steps())
            steps->save(measured, series_names::steps, "calls");
    }

private:
    /// A script may run several programs, one after the other.
    const MpiProcess* followed_process() const {
        const std::list<MpiProcess>& all = processes_.all;
        if (all.size() < 2) return all.empty() ? nullptr : &all.front();
        const auto alive =
            std::ranges::find_if(all, [](const MpiProcess& one) { return one.block.is_in_use(); });
        return alive != all.end() ? &*alive : &all.back();
    }

    void read_until(Moment now) {
        const Moment before = std::exchange(last_look_, now);
        const MpiProcess* const process = followed_process();
        if (process == nullptr) return;
        const MpiBlock& block = *process->block;
        std::uint64_t calls = 0;
        std::uint64_t bytes = 0;
        std::uint64_t messages = 0;
        const auto read_sites = [&](const MpiSites& sites) {
            for (const auto& [site, next, tally] : sites.table.entries()) {
                if (site == 0 || !is_valid_site(site) || may_be_poll(function_of_site(site))) continue;
                calls += static_cast<std::uint64_t>(tally.calls);
                bytes += static_cast<std::uint64_t>(tally.bytes_sent);
                if (&sites == &block.main_sites) follow_site(site, tally.calls, before);
            }
        };
        read_sites(block.main_sites);
        if (block.threads_used > 1) read_sites(block.thread_sites);
        for (const auto& [key, next, peer] : block.peers.entries())
            messages += static_cast<std::uint64_t>(peer.sent.messages);
        calls_.reach(static_cast<std::int64_t>(calls), before, now);
        bytes_.reach(static_cast<std::int64_t>(bytes), before, now);
        messages_.reach(static_cast<std::int64_t>(messages), before, now);
    }

    /// Most sites are called once, and need no series.
    void follow_site(MpiSiteKey site, std::int64_t calls, Moment before) {
        if (calls == 1 && sites_.size() >= most_followed_sites / 2) return;
        if (sites_.size() >= most_followed_sites && !sites_.contains(site)) return;
        sites_.try_emplace(site, started_).first->second.reach(calls, before, last_look_);
    }

    const AmountSeries* choose_steps() const {
        std::vector<SiteCourse> courses;
        for (const auto& [site, calls] : sites_) {
            if (calls.last_total() >= fewest_calls_of_loop) courses.emplace_back(calls);
        }
        std::erase_if(courses, [](const SiteCourse& course) { return !course.has_no_gap(); });
        if (courses.empty()) return nullptr;
        const std::int64_t longest_ns = std::ranges::max(courses, {}, &SiteCourse::length_ns).length_ns;
        std::erase_if(courses,
                      [&](const SiteCourse& course) { return course.length_ns < longest_ns / 3 * 2; });
        return std::ranges::max(courses, {}, &SiteCourse::late_to_early).calls;
    }

    const MpiProcesses& processes_;
    Moment started_ = std::chrono::steady_clock::now();
    Moment last_look_ = started_;
    AmountSeries calls_{started_};
    AmountSeries messages_{started_};
    AmountSeries bytes_{started_};
    std::map<MpiSiteKey, AmountSeries> sites_;
};

}  // namespace

std::unique_ptr<Collector> follow_mpi_course(const ToolContext& context) {
    return std::make_unique<MpiCourse>(*context.mpi);
}

}  // namespace mpiprof
