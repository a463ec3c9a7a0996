// The regions that one thread is in, its counters, and what measuring them costs.
#pragma once

#include <bitset>
#include <string_view>

#include "wrappers/rundir/shared_blocks.hpp"

namespace mpiprof {

using Readings = std::array<CounterReading, most_counted_events>;

/// They are read by system calls: reading a counter's register directly is SIGILL on many ARM kernels.
class ThreadCounters {
public:
    void open(RegionBlock& block);
    void close();

    /// In the order of the block's events.
    void read(Readings& readings);

    /// A bit for each event that could not be opened or read.
    std::uint64_t lost_events() const { return lost_events_; }

private:
    void read_group(std::size_t leader, Readings& readings);
    void lose(std::size_t event, int error);

    RegionBlock* block_;
    std::array<int, most_counted_events> descriptors_;
    std::uint64_t lost_events_;
};

/// It lives in zeroed pages of its own, so the parts that are never used cost nothing.
class RegionStack {
public:
    /// Opens this thread's counters, and measures the cost of measuring.
    void start(RegionBlock& block);

    /// In the child of a fork: the open regions are the parent's to count.
    void restart_in_child();

    void finish() { counters_.close(); }

    void begin(std::string_view name);
    void end(std::string_view name);

private:
    struct Frame {
        std::uint64_t name_hash;
        RegionSlot* slot;  ///< null where there was no room
        bool is_inherited;
        std::uint64_t calls;       ///< with those from inside itself, which are not measured again
        std::uint64_t recursions;  ///< that are still open
        std::uint64_t pause_switches;
        std::uint64_t pairs_before;
        Readings first;
    };

    /// For each event, what one begin and end adds to its own region, and to those around it.
    struct Costs {
        std::array<double, most_counted_events> inside;
        std::array<double, most_counted_events> outside;
    };

    Frame* find_open(std::uint64_t name_hash);
    RegionSlot* find_slot(const RegionSlot* parent, std::uint64_t name_hash, std::string_view name);
    void add_call(const Frame& frame);
    void calibrate();

    RegionBlock* block_;
    ThreadCounters counters_;
    Costs costs_;
    bool is_calibrating_;
    RegionSlot calibration_slot_;
    std::bitset<most_regions> visited_;
    std::uint64_t measured_pairs_;
    std::size_t too_deep_;
    std::size_t depth_;
    Readings last_;
    std::array<Frame, deepest_region> frames_;
};

}  // namespace mpiprof
