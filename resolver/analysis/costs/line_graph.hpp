// Every metric's costs by source line, with the calls made from each line: the shape of a callgrind file.
#pragma once

#include <map>
#include <tuple>

#include "resolver/analysis/costs/summary.hpp"

namespace mpiprof {

struct LineGraph {
    using Costs = Table<Metric, Cost>;

    struct Call {
        std::uint64_t count = 0;  ///< in a sampled profile: the samples that saw it
        Costs inclusive;
    };

    struct Line {
        Costs self;
        std::map<FunctionId, Call> calls;
    };

    /// By function, file and line.
    std::map<std::tuple<FunctionId, SourceFileId, std::uint32_t>, Line> lines;
};

/// Of the view it uses the ranks. A stack charges only the outermost call of a recursive function.
LineGraph build_line_graph(const ResolvedProfile& resolved, const View& view);

}  // namespace mpiprof
