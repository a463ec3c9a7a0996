#include "wrappers/inject/mpi/call_table.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cinttypes>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "wrappers/inject/regions/pause_block.hpp"
#include "wrappers/rundir/protocol.hpp"
#include "wrappers/system/shared_block.hpp"

namespace mpiprof {
namespace {

constexpr std::int64_t shortest_save_interval_ns = 2'000'000'000;
constexpr std::int64_t longest_save_interval_ns = 30'000'000'000;
constexpr unsigned function_bits = 16;
constexpr unsigned site_bits = 13;
constexpr std::size_t site_count = std::size_t{1} << site_bits;
constexpr std::size_t longest_probe = 32;
constexpr auto relaxed = std::memory_order_relaxed;

struct Tally {
    std::atomic<std::uint64_t> key;  ///< the return address above the function's number; 0 while free
    std::atomic<std::uint64_t> calls;
    std::atomic<std::int64_t> wall_ns;
};

/// A hash table of call sites, then one tally for each function to take what finds no room.
constinit std::array<Tally, site_count + mpi_function_names.size()> tallies{};
constinit std::atomic<std::int64_t> next_save_ns{0};
constinit std::int64_t loaded_ns = 0;
constinit std::atomic<int> open_sessions{0};  ///< MPI_Init opens one too
constinit std::atomic<bool> is_final{false};
constinit std::atomic<pid_t> counting_process{0};
constinit std::atomic<int> known_world_size{0};
constinit std::array<char, PATH_MAX> rank_folder{};
constinit const PauseBlock* pauses = nullptr;
constinit Tally unreported_tally{};  ///< takes the calls of a pause

Tally& tally_for(MpiFunction function, const void* return_address) {
    const auto index = static_cast<std::size_t>(function);
    const std::uint64_t key = reinterpret_cast<std::uintptr_t>(return_address) << function_bits | index;
    const std::uint64_t home = (key * 0x9e3779b97f4a7c15) >> (64 - site_bits);
    for (std::size_t probe = 0; probe < longest_probe; ++probe) {
        Tally& tally = tallies[(home + probe) % site_count];
        std::uint64_t found = tally.key.load(relaxed);
        if (found == 0 && tally.key.compare_exchange_strong(found, key, relaxed)) return tally;
        if (found == key) return tally;
    }
    tallies[site_count + index].key.store(index, relaxed);
    return tallies[site_count + index];
}

bool write_tallies(const char* path) {
    std::FILE* const file = std::fopen(path, "we");
    if (file == nullptr) return false;
    std::fputs("total-follows\n", file);
    if (!is_final) std::fprintf(file, "so-far\t%" PRId64 "\n", monotonic_ns() - loaded_ns);
    if (known_world_size > 0) std::fprintf(file, "world-size\t%d\n", known_world_size.load());
    std::uint64_t total = 0;
    for (const Tally& tally : tallies) {
        const std::uint64_t key = tally.key.load(relaxed);
        const std::uint64_t calls = tally.calls.load(relaxed);
        const std::int64_t wall_ns = tally.wall_ns.load(relaxed);
        if (calls == 0) continue;
        total += calls + static_cast<std::uint64_t>(wall_ns);
        std::fprintf(file, "call\t%s\t%" PRIx64 "\t%" PRIu64 "\t%" PRId64 "\n",
                     mpi_function_names[key & UINT16_MAX].data(), key >> function_bits, calls, wall_ns);
    }
    std::fprintf(file, "total\t%" PRIu64 "\n", total);
    const bool written = std::ferror(file) == 0;
    return std::fclose(file) == 0 && written;
}

/// A failure leaves the last good record, and never reaches the program.
void save_tallies() {
    // A forked child inherits its parent's tallies, and must not report them again.
    if (rank_folder[0] == '\0' || counting_process.load() != getpid()) return;
    static constinit std::atomic_flag saving{};
    if (saving.test_and_set()) return;
    const int program_errno = errno;
    static constinit std::array<char, PATH_MAX + 32> path{};
    static constinit std::array<char, PATH_MAX + 32> draft{};
    std::snprintf(path.data(), path.size(), "%s/mpi.%d.txt", rank_folder.data(), getpid());
    std::snprintf(draft.data(), draft.size(), "%s/mpi.%d.draft", rank_folder.data(), getpid());
    if (!write_tallies(draft.data()) || std::rename(draft.data(), path.data()) != 0) unlink(draft.data());
    errno = program_errno;
    saving.clear();
}

[[gnu::destructor]] void save_at_exit() {
    is_final = true;
    save_tallies();
}

}  // namespace

void prepare_call_table() {
    loaded_ns = monotonic_ns();
    pauses = map_shared_block<PauseBlock>();
    const char* const folder = std::getenv(rank_folder_variable);
    if (folder != nullptr) std::snprintf(rank_folder.data(), rank_folder.size(), "%s", folder);
}

void note_world_size(int size) {
    known_world_size = size;
}

void count_call(MpiFunction function, const void* return_address, std::int64_t started_ns) {
    const std::int64_t now = monotonic_ns();
    Tally& tally =
        pauses != nullptr && pauses->is_paused() ? unreported_tally : tally_for(function, return_address);
    tally.calls.fetch_add(1, relaxed);
    tally.wall_ns.fetch_add(now - started_ns, relaxed);
    using enum MpiFunction;
    const bool starts = function == Init || function == Init_thread || function == Session_init;
    const bool ends = function == Finalize || function == Session_finalize;
    if (now < next_save_ns.load(relaxed) && !starts && !ends) return;

    is_final = (open_sessions += int{starts} - int{ends}) <= 0 && ends;
    const std::int64_t interval =
        std::clamp((now - loaded_ns) / 20, shortest_save_interval_ns, longest_save_interval_ns);
    next_save_ns.store(now + interval, relaxed);
    pid_t nobody = 0;
    counting_process.compare_exchange_strong(nobody, getpid());
    save_tallies();
    tally.wall_ns.fetch_add(monotonic_ns() - now, relaxed);  // to the program, this was part of the call
}

}  // namespace mpiprof
