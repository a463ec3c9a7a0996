// What a process that calls MPI shares with mpiprof-rank: the times and bytes of its call sites, its peers,
// and the calls and requests that are not finished. wrappers/inject/mpi writes it, and
// wrappers/rank/mpi_processes.hpp reads it. The rules of shared_blocks.hpp hold here too.
//
// Times are by CLOCK_MONOTONIC. Tables fill from their start, so memory follows what a rank really uses.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "wrappers/rundir/mpi_functions.hpp"
#include "wrappers/rundir/mpi_instances.hpp"
#include "wrappers/rundir/mpi_sizes.hpp"
#include "wrappers/rundir/outside_mpi.hpp"

namespace mpiprof {

/// A number that mpiprof-rank may read at any moment. Only one thread at a time writes it, so it costs no
/// more than a plain one.
template <class Number>
class Shown {
public:
    constexpr Shown() = default;
    Shown(const Shown& other) : value_{Number{other}} {}
    Shown& operator=(const Shown& other) { return *this = Number{other}; }

    operator Number() const { return value_.load(std::memory_order_relaxed); }
    Shown& operator=(Number value) {
        value_.store(value, std::memory_order_relaxed);
        return *this;
    }
    Shown& operator+=(Number more) { return *this = value_.load(std::memory_order_relaxed) + more; }

    /// Where several threads write after all.
    void add_atomically(Number more) { value_.fetch_add(more, std::memory_order_relaxed); }

private:
    std::atomic<Number> value_{};
};

/// A hash table of fixed capacity, which is empty when it is all zeros. No key is 0. One thread at a time may
/// change it, while others look up.
template <class Value, std::size_t Capacity>
class SharedTable {
public:
    struct Entry {
        Shown<std::uint64_t> key;  ///< 0 while the entry is free
        Shown<std::uint32_t> next;
        Value value{};
    };

    Value* find(std::uint64_t key) {
        for (std::uint32_t link = head_of(key); link != 0; link = at(link).next) {
            if (at(link).key == key) [[likely]]
                return &at(link).value;
        }
        return nullptr;
    }

    /// For a key that is not there. Null where the table is full.
    [[gnu::noinline]] Value* insert(std::uint64_t key) { return insert(key, {}); }
    [[gnu::noinline]] Value* insert(std::uint64_t key, const Value& value) {
        if (free_ == 0 && used_ >= Capacity) return nullptr;
        const std::uint32_t link = free_ != 0 ? free_ : used_ + 1;
        Entry& entry = at(link);
        if (free_ != 0) free_ = entry.next;
        entry.value = value;
        entry.next = head_of(key);
        entry.key = key;
        used_ = std::max<std::uint32_t>(used_, link);
        std::atomic_thread_fence(std::memory_order_release);
        head_of(key) = link;
        return &entry.value;
    }

    void erase(std::uint64_t key) {
        Shown<std::uint32_t>* place = &head_of(key);
        while (*place != 0 && at(*place).key != key) place = &at(*place).next;
        const std::uint32_t link = *place;
        if (link == 0) return;
        *place = at(link).next;
        at(link).key = 0;
        at(link).next = free_;
        free_ = link;
    }

    void clear() {
        heads_.fill({});
        used_ = free_ = 0;
    }

    /// With the free ones among them.
    std::span<const Entry> entries() const {
        return {entries_.data(), std::min<std::size_t>(used_, Capacity)};
    }

private:
    static constexpr unsigned head_bits = std::countr_zero(Capacity / 4);

    Shown<std::uint32_t>& head_of(std::uint64_t key) {
        return heads_[key * 0x9e3779b97f4a7c15 >> (64 - head_bits)];
    }
    Entry& at(std::uint32_t link) { return entries_[(link - 1) % Capacity]; }

    Shown<std::uint32_t> used_;
    std::uint32_t free_ = 0;  ///< a link is an entry's place plus 1, or 0 for none
    std::array<Shown<std::uint32_t>, std::size_t{1} << head_bits> heads_;
    std::array<Entry, Capacity> entries_{};
};

/// A function of MPI and the place that called it: the return address above the function's number.
using MpiSiteKey = std::uint64_t;
inline constexpr unsigned mpi_function_bits = 16;

constexpr MpiSiteKey mpi_site(MpiFunction function, std::uint64_t return_address) {
    return return_address << mpi_function_bits | static_cast<MpiSiteKey>(function);
}
constexpr MpiFunction function_of_site(MpiSiteKey site) {
    return static_cast<MpiFunction>(site % (1U << mpi_function_bits));
}
constexpr bool is_valid_site(MpiSiteKey site) {
    return site % (1U << mpi_function_bits) < mpi_function_names.size();
}
constexpr std::uint64_t return_address_of_site(MpiSiteKey site) {
    return site >> mpi_function_bits;
}

/// What was counted at one call site. See MpiTraffic.
struct MpiTally {
    Shown<std::int64_t> calls;
    Shown<std::int64_t> wall_ns;
    Shown<std::int64_t> bytes_sent;
    Shown<std::int64_t> bytes_received;
    Shown<std::int64_t> small_ns;
    std::array<Shown<std::int64_t>, size_classes> sizes;
    std::int64_t placed_ns = 0;  ///< the part of `wall_ns` that lines of a script have got
};

/// A line of Python that calls MPI through a site of the main thread.
struct ScriptLine {
    MpiSiteKey site = 0;
    int line = 0;
    Shown<std::int64_t> wall_ns;
    std::array<char, 64> function{};
    std::array<char, 256> file{};
};

struct MpiSites {
    Shown<bool> is_full;
    SharedTable<MpiTally, 4096> table;
    std::array<MpiTally, mpi_function_names.size()> without_room;  ///< by function
};

// Peers and tags that are no numbers.
inline constexpr std::int32_t any_source = -1;
inline constexpr std::int32_t any_tag = -1;
inline constexpr std::int32_t unknown_peer = -2;  ///< none, or a process outside MPI_COMM_WORLD

// The identities of communicators are equal on all their members, and else arbitrary.
inline constexpr std::uint64_t unknown_communicator = 0;
inline constexpr std::uint64_t world_communicator = 1;

enum class OperationKind : std::uint8_t { none, send, receive, probe, collective, one_sided };

/// One end of a message, or one rank's part in a collective.
struct MpiOperation {
    OperationKind kind{};
    MpiFunction function{};            ///< that started it, or made its persistent request
    std::int32_t peer = unknown_peer;  ///< a rank of MPI_COMM_WORLD; of a collective, its root
    std::int32_t tag = 0;
    std::int32_t members = 0;  ///< of the communicator; both groups of an inter-communicator
    std::uint64_t communicator = unknown_communicator;

    /// From 1: among the communicator's collectives, or in the peer's channel. A receive with a wildcard has
    /// 0 until it is complete.
    std::uint64_t number = 0;

    /// What this rank sends. MPI is asked only once it has accepted the call, so a blocking one has -1.
    std::int64_t bytes = -1;

    ThreadMoment since;  ///< see MpiInstance
    ThreadMoment started;
};

/// Both ends number the messages of a channel alike. Tags share channels, since each message may have its
/// own.
inline constexpr std::size_t channels_of_peer = 16;

constexpr std::size_t channel_of(std::uint64_t communicator, std::int32_t tag) {
    // Tags are often multiples of a round number, which the prime keeps apart.
    return (communicator + static_cast<std::uint32_t>(tag) % 251) % channels_of_peer;
}

struct MessageCount {
    Shown<std::int64_t> messages;
    Shown<std::int64_t> bytes;
};

/// The messages to one rank, or those from it.
struct MpiDirection {
    std::array<Shown<std::uint32_t>, channels_of_peer> started;  ///< the last number, also during a pause
    SpanStart spans;
};

struct MpiPeer {
    MpiDirection sends;
    MpiDirection receives;
    MessageCount sent;
    MessageCount put;  ///< written into its windows
    MessageCount got;  ///< read from them
};

constexpr std::uint64_t key_of_peer(std::int32_t world_rank) {
    return static_cast<std::uint64_t>(world_rank) + 1;
}

constexpr std::int32_t rank_of_peer_key(std::uint64_t key) {
    return static_cast<std::int32_t>(key - 1);
}

/// A communicator, a window or a file. Its members are the ranks that have one of the same identity.
struct MpiCommunicator {
    std::uint64_t identity = unknown_communicator;
    std::uint64_t numbering = 0;  ///< equal where the ranks are; 0 for those of MPI_COMM_WORLD
    MpiSiteKey made_at = 0;       ///< 0 for a predefined one
    std::int32_t rank = 0;
    Shown<std::int32_t> size;      ///< 0 once it is freed
    std::int32_t remote_size = 0;  ///< 0 but for an inter-communicator
    bool is_window = false;
    Shown<std::uint64_t> collectives;  ///< that this rank has entered
    SpanStart spans;                   ///< of its collectives

    std::int32_t peers() const { return remote_size != 0 ? remote_size : size; }
};

struct MpiRequest {
    MpiOperation operation;
    bool is_active = false;  ///< started, and not yet completed by a wait or a test
    bool is_persistent = false;
    std::int64_t awaited_since_ns = 0;  ///< MpiThread::started_ns of the last call that asked for it
    std::int64_t bytes_to_receive = 0;  ///< of a collective
    std::uint64_t communicator_handle = 0;
    MpiSiteKey site = 0;  ///< that started it
    std::int64_t start_left_ns = 0;
    std::uint64_t tally = 0;  ///< the address of that site's tally, in the process
};

/// One thread's time in MPI, and the call that it is in. Threads do not share a cache line.
struct alignas(64) MpiThread {
    std::atomic<std::int32_t> tid;  ///< as the process sees it; 0 while the place is free
    Shown<std::uint32_t> changes;   ///< odd while `entered_ns` and the sums below disagree

    Shown<std::int64_t> mpi_ns;  ///< in calls that have returned and in polling loops, also during a pause
    Shown<std::int64_t> startup_ns;  ///< in the calls that start MPI, which are not in `mpi_ns`
    Shown<std::int64_t> entered_ns;  ///< of the call that it is in; 0 outside, and in a tight polling loop
    Shown<std::uint64_t> progress;   ///< the calls that have returned, without the polls that found nothing

    Shown<MpiSiteKey> site;
    Shown<std::int64_t> started_ns;  ///< of the call or the polling loop; 0 outside both

    /// The last time that a poll was seen to fail; 0 outside a polling loop. The thread may have left the
    /// loop since then, which shows only at its next call.
    Shown<std::int64_t> last_poll_ns;
    Shown<std::int64_t> longest_sleep_ns;  ///< between two polls of this loop

    /// Of a blocking call or a probe. Those of a wait or a test are in its requests.
    std::array<MpiOperation, 2> operations;
    Shown<bool> awaits_unknown_request;  ///< such as one of MPI-IO
};

enum class MpiAbi : std::uint8_t { not_started, unknown, open_mpi, mpich, standard };

/// One for each process that calls MPI.
struct MpiBlock {
    static constexpr const char* variable = "MPIPROF_MPI_TIMING";

    Shown<MpiAbi> abi;      ///< without a known one, only times are measured
    Shown<int> world_size;  ///< as MPI sees it
    Shown<int> world_rank;
    Shown<bool> allows_threads;  ///< several may be in MPI at once
    Shown<std::int64_t> init_began_ns;
    Shown<std::int64_t> init_ended_ns;
    Shown<bool> is_finalized;

    /// A message may be under way that no call or request shows: it was buffered, or its request was freed.
    Shown<bool> has_unseen_messages;
    Shown<bool> has_overflowed;  ///< a request, a peer or a communicator found no room

    /// The first is the main thread's. The calls of further threads are counted only when they return.
    Shown<std::uint32_t> threads_used;
    std::array<MpiThread, 256> threads;
    OutsideMpi outside;  ///< of the main thread

    InstanceRing instances;
    MpiSites main_sites;
    MpiSites thread_sites;                             ///< of all other threads
    SharedTable<MpiCommunicator, 4096> communicators;  ///< by handle
    SharedTable<MpiRequest, 16384> requests;           ///< by handle
    SharedTable<MpiPeer, 16384> peers;                 ///< by key_of_peer
    SharedTable<ScriptLine, 512> script_lines;

    std::span<const MpiThread> used_threads() const {
        return {threads.data(), std::min<std::size_t>(threads_used, threads.size())};
    }
};

}  // namespace mpiprof
