// Lines of Python and other scripts, which have names but no addresses.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "resolver/import/kinds.hpp"
#include "resolver/import/recording.hpp"
#include "resolver/import/run/mpi_kinds.hpp"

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

    bool may_call_mpi(LocationId line) const { return !unreturned_.empty() || lines_.contains(line); }

    /// Keeps a cost of the main thread until `divide`. It is in nanoseconds, and its line may call MPI.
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

        double sampled_ns() const;
        double timed_ns() const;
    };

    void find_line_of(ScriptCaller unreturned);
    StackId stack_in(const Call& call, StackId line);

    Recording& recording_;
    std::map<LocationId, Line> lines_;
    std::vector<ScriptCaller> unreturned_;
};

}  // namespace mpiprof
