#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>

#include "wrappers/message/numbers.hpp"
#include "wrappers/system/processes.hpp"
#include "wrappers/tools/perf.hpp"

namespace mpiprof {
namespace {

constexpr std::uint64_t kibibyte = 1024;
constexpr std::uint64_t largest_ring = 2048 * kibibyte;
constexpr std::uint64_t smallest_ring = 32 * kibibyte;
constexpr std::uint64_t comfortable_ring = 128 * kibibyte;
constexpr std::uint64_t host_budget = kibibyte * kibibyte * kibibyte;
constexpr std::uint32_t smallest_useful_stack = 8192;

std::optional<std::int64_t> kernel_setting(const std::string& name) {
    const std::string text = file_text("/proc/sys/kernel/" + name);
    return parse_integer<std::int64_t>(text.substr(0, text.find('\n')));
}

bool may_lock_any_amount() {
    __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> capabilities{};
    syscall(SYS_capget, &header, capabilities.data());
    return (capabilities[0].effective & CAP_TO_MASK(CAP_IPC_LOCK)) != 0 ||
           kernel_setting("perf_event_paranoid") == -1;
}

/// Of `bytes` for each CPU, the kernel takes one page for the ring's header.
std::uint64_t ring_within(std::uint64_t bytes, const LockedMemory& memory) {
    return std::bit_floor(std::max(bytes / memory.page_size, std::uint64_t{1}) - 1) * memory.page_size;
}

std::uint64_t ring_within_budget(const LockedMemory& memory, RankNumber ranks) {
    return ring_within(host_budget / (memory.cpus * ranks), memory);
}

Problem over_budget(std::string what, const LockedMemory& memory) {
    const std::uint64_t fitting =
        std::max(host_budget / (memory.cpus * (comfortable_ring + memory.page_size)), std::uint64_t{1});
    return {.what = std::move(what),
            .cause = "each rank's perf locks a buffer for each of the host's " +
                     count_of(memory.cpus, "CPU") + ", and mpiprof takes at most " +
                     format_size(host_budget) + " of a host's memory for them",
            .remedy = "use --tool=sample, or profile at most " + count_of(fitting, "rank") + ": --ranks=0-" +
                      std::to_string(fitting - 1)};
}

}  // namespace

LockedMemory read_locked_memory() {
    LockedMemory memory{
        .page_size = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE)),
        .cpus = static_cast<std::uint64_t>(sysconf(_SC_NPROCESSORS_ONLN)),
        .user_bytes_per_cpu =
            static_cast<std::uint64_t>(kernel_setting("perf_event_mlock_kb").value_or(516)) * kibibyte};
    rlimit limit{};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (limit.rlim_max != RLIM_INFINITY && !may_lock_any_amount()) memory.process_bytes = limit.rlim_max;
    return memory;
}

std::uint64_t ring_bytes(const LockedMemory& memory, RankNumber ranks) {
    std::uint64_t ring = std::min(ring_within_budget(memory, ranks), largest_ring);
    if (memory.process_bytes) {
        // The kernel charges the user's allowance first, and the rest to the process that comes late.
        const std::uint64_t alone = *memory.process_bytes / memory.cpus;
        const std::uint64_t shared = (memory.user_bytes_per_cpu + alone) / ranks;
        ring = std::min(ring, ring_within(std::max(alone, shared), memory));
    }
    return ring;
}

std::optional<StackCapture> fit_capture(StackCapture wanted, std::uint64_t ring) {
    constexpr std::uint64_t samples_per_ring = 4;
    constexpr std::uint64_t sample_overhead = 512;
    if (ring < smallest_ring) return std::nullopt;
    if (wanted.call_graph != CallGraph::dwarf) return wanted;
    while (samples_per_ring * (wanted.stack_size + sample_overhead) > ring) {
        if (wanted.stack_size <= smallest_useful_stack) return StackCapture{CallGraph::frame_pointers};
        wanted.stack_size = std::max(std::bit_floor(wanted.stack_size - 1), smallest_useful_stack);
    }
    return wanted;
}

Problem locked_memory_problem(std::string what, const LockedMemory& memory, RankNumber ranks) {
    // Then a higher limit would not help.
    if (ring_within_budget(memory, ranks) < comfortable_ring) return over_budget(std::move(what), memory);
    const std::string limit =
        memory.process_bytes ? "; ulimit -l is " + std::to_string(*memory.process_bytes / kibibyte) : "";
    return {.what = std::move(what),
            .cause = "all of a user's perf processes on a host share " +
                     format_size(memory.user_bytes_per_cpu) + " of locked memory for each CPU" + limit,
            .remedy = "use --tool=sample, profile fewer ranks with --ranks, or raise the limit: ulimit -l " +
                      std::to_string(memory.cpus * (4 * comfortable_ring + memory.page_size) / kibibyte)};
}

}  // namespace mpiprof
