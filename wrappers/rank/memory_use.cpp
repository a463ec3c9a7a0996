// A rank's memory is that of its largest process. A sum would count all pages of a forked child twice.
#include <sys/sysinfo.h>
#include <sys/wait.h>

#include "wrappers/collector/slices.hpp"
#include "wrappers/rank/resources.hpp"
#include "wrappers/rundir/measured_record.hpp"
#include "wrappers/rundir/resource_lines.hpp"
#include "wrappers/system/cgroup.hpp"

namespace mpiprof {
namespace {

struct HighestLevel {
    std::int64_t bytes = 0;

    HighestLevel& operator+=(HighestLevel other) { return *this = {std::max(bytes, other.bytes)}; }
};

/// The kernel counts a kill when it sends the signal. A large process then takes seconds to end.
class OomKills {
public:
    void look(Moment now) {
        const std::optional<std::int64_t> count = number_after("oom_kill ", file_text(file_));
        if (count_ && count > count_) last_kill_ = now;
        count_ = count;
    }

    OomKill at_end(Moment now) {
        constexpr std::chrono::seconds longest_death{30};
        look(now);
        if (!count_) return OomKill::unknown;
        return last_kill_ && now - *last_kill_ < longest_death ? OomKill::counted : OomKill::none;
    }

private:
    std::filesystem::path file_ = oom_counter_file();
    std::optional<std::int64_t> count_;
    std::optional<Moment> last_kill_;
};

MemoryUse memory_limit() {
    struct sysinfo host {};
    sysinfo(&host);
    const auto installed = static_cast<std::int64_t>(host.totalram * host.mem_unit);
    const std::int64_t allowed = cgroup_memory_limit().value_or(installed);
    return {.limit_bytes = std::min(installed, allowed), .is_cgroup_limit = allowed < installed};
}

class MemoryWatcher : public ProcessWatcher {
public:
    MemoryWatcher() { kills_.look(std::chrono::steady_clock::now()); }

    void tick() override {
        constexpr unsigned ticks_between_counts = 16;
        const Moment now = std::chrono::steady_clock::now();
        look_at_processes(
            [&](const std::string& folder) { return take(file_text(folder + "/status"), now); });
        if (++ticks_ % ticks_between_counts == 0) kills_.look(now);
    }

    void finish(const ProgramEnd& program, RankEnd& /*end*/) override {
        use_.peak_bytes = std::max(use_.peak_bytes, program.peak_rss_bytes);
        if (program.status != 0) use_.oom_kill = kills_.at_end(program.time);
    }

    void save(Record& measured) override {
        add_memory_line(measured, use_);
        SlicedSeries series{std::string{memory_series}, "bytes", course_.start_ns(), course_.slice_ns()};
        for (const auto [bytes] : course_.values())  // a slice may be shorter than a tick
            series.values.push_back(bytes != 0 || series.values.empty() ? bytes : series.values.back());
        if (!series.values.empty()) add_series(measured, series);
    }

private:
    bool take(const std::string& status, Moment now) {
        const auto bytes = [&](std::string_view key) { return number_after(key, status).value_or(0) * 1024; };
        course_.at(now) += {bytes("VmRSS:")};
        use_.peak_bytes = std::max(use_.peak_bytes, bytes("VmHWM:"));
        use_.shared_bytes = std::max(use_.shared_bytes, bytes("RssFile:") + bytes("RssShmem:"));
        use_.swapped_bytes = std::max(use_.swapped_bytes, bytes("VmSwap:"));
        return !status.empty();
    }

    MemoryUse use_ = memory_limit();
    Slices<HighestLevel> course_{std::chrono::steady_clock::now(), 64};
    OomKills kills_;
    unsigned ticks_ = 0;
};

}  // namespace

std::unique_ptr<Collector> collect_memory() {
    return std::make_unique<MemoryWatcher>();
}

}  // namespace mpiprof
