// The options that choose which costs a command looks at, and where its result goes.
#pragma once

#include "launcher/cli/options.hpp"
#include "resolver/analysis/costs/summary.hpp"
#include "resolver/pipeline/load_profile.hpp"
#include "resolver/report/layout.hpp"

namespace mpiprof {

/// --metric, --ranks, --output and --jobs, after a command's own.
OptionGroup with_view_options(OptionGroup own);

View basic_view(const Options& options);

/// Also refuses an --output that is one of the inputs.
LoadRequest load_request(const Options& options, std::vector<std::string> inputs);

/// That of standard output, unless the result goes to a file.
TextStyle output_style(const Options& options);

}  // namespace mpiprof
