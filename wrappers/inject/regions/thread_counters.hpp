// One thread's own counters. They are read by system calls: reading a counter's register directly is
// SIGILL on many ARM kernels.
#pragma once

#include "wrappers/rundir/shared_blocks.hpp"

namespace mpiprof {

using Readings = std::array<CounterReading, most_counted_events>;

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

}  // namespace mpiprof
