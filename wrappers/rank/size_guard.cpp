#include "wrappers/rank/size_guard.hpp"

#include <algorithm>

#include "wrappers/message/numbers.hpp"
#include "wrappers/rundir/layout.hpp"

namespace mpiprof {
namespace {

/// Left free for the ranks' records, and for the program's own output.
constexpr std::uint64_t disk_reserve = 1 << 20;
constexpr std::uint64_t fastest_bytes_per_second = 32 << 20;

std::uint64_t recorded_bytes(const std::filesystem::path& rank_folder) {
    std::uint64_t total = 0;
    for (const std::filesystem::path& file : list_tool_files(rank_folder)) {
        std::error_code gone;
        const std::uint64_t size = std::filesystem::file_size(file, gone);
        if (!gone) total += size;
    }
    return total;
}

std::uint64_t free_bytes(const std::filesystem::path& folder) {
    std::error_code unknown;
    const std::filesystem::space_info space = std::filesystem::space(folder, unknown);
    return unknown || space.capacity == 0 ? UINT64_MAX : space.available;
}

}  // namespace

void SizeGuard::tick() {
    const auto now = std::chrono::steady_clock::now();
    if (reason_for_stop_) return recording_.discard_late_output();
    if (now < next_look_) return;
    recording_.flush();

    const std::uint64_t limit = context_.plan.max_size;
    const std::uint64_t recorded = recorded_bytes(context_.rank_folder);
    const std::uint64_t on_disk = free_bytes(context_.rank_folder);
    if (recorded >= limit) {
        reason_for_stop_ = {
            .what = "the recording ended at its limit of " + format_size(limit) + "; the program ran on",
            .remedy =
                "raise --max-size, or choose a shorter run; perf and pprof also write less at a lower --frequency"};
    } else if (on_disk < disk_reserve) {
        reason_for_stop_ = unwritten_profile("the disk is full");
    }
    if (reason_for_stop_) return recording_.stop();

    const std::chrono::seconds safe_for{std::min(limit - recorded, on_disk) / fastest_bytes_per_second};
    next_look_ = now + std::min(safe_for, context_.flush_interval - std::chrono::seconds{1});
}

}  // namespace mpiprof
