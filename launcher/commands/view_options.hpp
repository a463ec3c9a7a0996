// What the commands that read profiles share.
#pragma once

#include "launcher/cli/options.hpp"
#include "launcher/cli/terminal.hpp"
#include "resolver/pipeline/build_report.hpp"

namespace mpiprof {

/// Adds --metric, --ranks, --time, --output and --jobs to a command's own options.
OptionGroup with_view_options(OptionGroup own);

/// The one that --format names.
const ReportFormat& chosen_format(const Options& options,
                                  const Option& format_option = text_or_json_option());

/// What --table names; empty without it. Throws a usage Error where the format holds all tables.
std::string chosen_table(const Options& options, const ReportFormat& format);

/// With the metric, the ranks and the window.
View basic_view(const Options& options);

/// On standard error, for an output that has no place for it. See Report::window.
void print_window(const std::string& window);

LoadRequest load_request(const Options& options, std::vector<std::string> inputs);

TextStyle output_style(const Options& options);

}  // namespace mpiprof
