// Looks at a rank's threads about once a second. The kernel keeps, for each thread, the time that it ran and
// the time that it waited for a core, so nothing between two looks is missed.
#include <sched.h>

#include <climits>
#include <map>

#include "wrappers/collector/slices.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rank/mpi_processes.hpp"
#include "wrappers/rank/resources.hpp"
#include "wrappers/rundir/resource_lines.hpp"
#include "wrappers/system/cgroup.hpp"
#include "wrappers/tools/pause_switch.hpp"
#include "wrappers/watch/kernel_files.hpp"

namespace mpiprof {
namespace {

/// A thread is busy if it wants a core for so much of the time. MPI's own threads stay far below.
constexpr double least_busy_share = 0.15;

using CpuList = std::vector<std::uint32_t>;
using CpuMask = std::array<cpu_set_t, 8>;

CpuList allowed_cpus(pid_t thread) {
    CpuMask mask{};
    sched_getaffinity(thread, sizeof mask, mask.data());
    const auto count = static_cast<std::size_t>(CPU_COUNT_S(sizeof mask, mask.data()));
    CpuList cpus;
    for (std::uint32_t cpu = 0; cpus.size() < count; ++cpu) {
        if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(cpu);
    }
    return cpus;
}

/// Those that another binding could give the job. Asked for all, the kernel grants what the job's cgroup
/// allows. Only the calling thread is changed, and only for this moment.
CpuList cpus_of_job() {
    CpuMask own{};
    CpuMask all{};
    if (sched_getaffinity(0, sizeof own, own.data()) != 0) return {};
    for (std::size_t cpu = 0; cpu < sizeof all * CHAR_BIT; ++cpu) CPU_SET_S(cpu, sizeof all, all.data());
    sched_setaffinity(0, sizeof all, all.data());
    CpuList granted = allowed_cpus(0);
    sched_setaffinity(0, sizeof own, own.data());
    return granted;
}

std::int64_t field_number(const std::vector<std::string_view>& fields, std::size_t place) {
    return place < fields.size() ? parse_integer<std::int64_t>(fields[place]).value_or(0) : 0;
}

/// How long each core has run any program at all.
struct CoreTimes {
    Moment time = std::chrono::steady_clock::now();
    std::map<std::uint32_t, std::int64_t> busy_ticks;

    CoreTimes() {
        const std::string text = file_text("/proc/stat");
        for (const std::string_view line : split(text, '\n')) {
            if (!line.starts_with("cpu")) break;
            const std::vector fields = split(line.substr(3), ' ');
            if (const auto cpu = parse_integer<std::uint32_t>(fields[0]))  // user, nice and system time
                busy_ticks[*cpu] =
                    field_number(fields, 1) + field_number(fields, 2) + field_number(fields, 3);
        }
    }

    /// In thousandths of a core.
    std::int64_t load_since(const CoreTimes& earlier, const std::set<std::uint32_t>& cpus) const {
        std::int64_t ticks = 0;
        for (const auto& [cpu, before] : earlier.busy_ticks) {
            if (cpus.contains(cpu) && busy_ticks.contains(cpu)) ticks += busy_ticks.at(cpu) - before;
        }
        const auto span = std::chrono::ceil<std::chrono::milliseconds>(time - earlier.time);
        return ticks * 1'000'000 / sysconf(_SC_CLK_TCK) / std::max<std::int64_t>(span.count(), 1);
    }
};

class PlacementWatcher : public ProcessWatcher {
public:
    PlacementWatcher(const PauseSwitch& pauses, const MpiProcesses* mpi) : pauses_{pauses}, mpi_{mpi} {}

    void start(pid_t program) override {
        ProcessWatcher::start(program);
        last_look_ = std::chrono::steady_clock::now();
    }

    /// A young job is looked at more often, since threads take their figures with them when they end.
    void tick() override {
        constexpr unsigned ticks_of_young_job = 16;
        if (++ticks_ > ticks_of_young_job && ticks_ % 4 != 0) return;
        const Moment now = std::chrono::steady_clock::now();
        Look look{.span_ns = std::chrono::nanoseconds{now - std::exchange(last_look_, now)}.count()};
        look_at_processes([&](const std::string& folder) { return add_threads(folder, look); });
        clocks_ = std::move(look.clocks);
        if (!pauses_.block().is_paused() && !is_starting_mpi()) add_look(look);
    }

    void save(Record& measured) override {
        CorePlacement placement = sums_;
        placement.used_cpus = format_ranks({used_cpus_.begin(), used_cpus_.end()});
        std::set<std::uint32_t> allowed;
        if (const auto usual = std::ranges::max_element(layouts_, {}, &Layouts::value_type::second);
            usual != layouts_.end()) {
            for (const auto& [cpus, threads] : usual->first) {
                placement.busy_threads.push_back({format_ranks(cpus), threads});
                allowed.insert(cpus.begin(), cpus.end());
            }
        }
        placement.allowed_cpus =
            allowed.empty() ? placement.given_cpus : format_ranks({allowed.begin(), allowed.end()});
        if (first_wait_) placement.load = CoreTimes{}.load_since(*first_wait_, allowed);
        add_placement_line(measured, placement);
    }

private:
    /// How many busy threads were allowed each set of cores.
    using Layout = std::map<CpuList, std::uint32_t>;
    using Layouts = std::map<Layout, std::int64_t>;  ///< with the time for which its threads wanted a core

    struct Look {
        std::int64_t span_ns = 0;
        std::map<pid_t, SchedulerCounts> clocks;
        Layout layout;
        CpuList used_cpus;
        std::int64_t run_ns = 0;  ///< of the busy threads
        std::int64_t wait_ns = 0;
        std::int64_t longest_wait_ns = 0;
    };

    /// To learn about the cores, MPI binds the thread to each in turn.
    bool is_starting_mpi() const {
        return mpi_ != nullptr && std::ranges::any_of(mpi_->all, [](const MpiProcess& process) {
                   const MpiThread& thread = process.main_thread();
                   const MpiSiteKey site = thread.site;
                   return thread.entered_ns > 0 && is_valid_site(site) &&
                          is_mpi_startup(function_of_site(site)) && process.block.is_in_use();
               });
    }

    bool add_threads(const std::string& process, Look& look) {
        std::error_code gone;
        for (std::filesystem::directory_iterator thread{process + "/task", gone}, end; thread != end;
             thread.increment(gone))
            add_thread(thread->path(), look);
        return !gone;
    }

    void add_thread(const std::filesystem::path& folder, Look& look) {
        const pid_t thread = parse_integer<pid_t>(folder.filename().native()).value_or(0);
        const SchedulerCounts now = look.clocks[thread] = parse_schedstat(file_text(folder / "schedstat"));
        const std::int64_t run_ns = now.on_core_ns - clocks_[thread].on_core_ns;
        const std::int64_t wait_ns = now.core_wait_ns - clocks_[thread].core_wait_ns;
        if (static_cast<double>(run_ns + wait_ns) < least_busy_share * static_cast<double>(look.span_ns))
            return;
        const CpuList allowed = allowed_cpus(thread);
        if (allowed.empty()) return;  // it has just ended
        ++look.layout[allowed];
        if (const auto status = parse_stat(file_text(folder / "stat")))
            look.used_cpus.push_back(status->last_cpu);
        look.run_ns += run_ns;
        look.wait_ns += wait_ns;
        look.longest_wait_ns = std::max(look.longest_wait_ns, wait_ns);
    }

    void add_look(const Look& look) {
        constexpr std::size_t most_layouts = 64;
        sums_.watched_ns += look.span_ns;
        sums_.run_ns += look.run_ns;
        sums_.wait_ns += look.longest_wait_ns;
        used_cpus_.insert(look.used_cpus.begin(), look.used_cpus.end());
        if (layouts_.size() == most_layouts)
            layouts_.erase(std::ranges::min_element(layouts_, {}, &Layouts::value_type::second));
        if (!look.layout.empty()) layouts_[look.layout] += look.run_ns + look.wait_ns;
        // On a large host the cores' times are slow to read, so only a rank that waits does that.
        if (!first_wait_ && look.longest_wait_ns > look.span_ns / 40) first_wait_.emplace();
    }

    const PauseSwitch& pauses_;
    const MpiProcesses* mpi_;
    CorePlacement sums_{.given_cpus = format_ranks(allowed_cpus(0)),
                        .job_cpus = static_cast<std::uint32_t>(cpus_of_job().size()),
                        .quota = cgroup_cpu_quota()};
    Layouts layouts_;
    std::set<std::uint32_t> used_cpus_;
    std::map<pid_t, SchedulerCounts> clocks_;
    std::optional<CoreTimes> first_wait_;
    Moment last_look_;
    unsigned ticks_ = 0;
};

}  // namespace

std::unique_ptr<Collector> collect_placement(const ToolContext& context) {
    return std::make_unique<PlacementWatcher>(*context.pauses, context.mpi);
}

}  // namespace mpiprof
