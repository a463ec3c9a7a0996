// Lines of Python and other scripts, which have names but no addresses.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "resolver/import/kinds.hpp"
#include "resolver/import/recording.hpp"

namespace mpiprof {

/// Each file is a module, since many have a function of the same name, such as __init__.
ModuleId script_module(std::string_view file, std::optional<std::int64_t> profiled_ns, Interner& tables);

/// A profiler of Python charges the time in an MPI call to the line that makes it. mpiprof has timed the
/// calls of each line, and so can move that part of the line's samples to the calls, as any other profile has
/// them.
class MpiLines {
public:
    /// The rank's MPI tallies must have been read.
    explicit MpiLines(Recording& recording);

    bool calls_mpi(LocationId line) const { return lines_.contains(line); }

    /// Keeps a cost of the main thread until `divide`. It is in nanoseconds, and its line calls MPI.
    void hold(StreamId stream, const StackCost& cost);

    /// Adds the costs to the recording. No call gets more than its measured time.
    void divide();

private:
    struct Call {
        MpiTiming timing;
        std::int64_t wall_ns = 0;  ///< from this line
    };

    struct Line {
        std::vector<Call> calls;
        std::vector<std::pair<StreamId, StackCost>> costs;
    };

    StackId stack_in(const Call& call, StackId line);

    Recording& recording_;
    std::map<LocationId, Line> lines_;
};

}  // namespace mpiprof
