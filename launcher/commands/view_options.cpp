#include "launcher/commands/view_options.hpp"

#include <unistd.h>

#include <algorithm>

#include "launcher/cli/terminal.hpp"
#include "launcher/commands/symbol_options.hpp"

namespace mpiprof {

OptionGroup with_view_options(OptionGroup own) {
    own.options.insert(own.options.end(),
                       {{"metric", "NAME", "show wall-time, or another event of the profile"},
                        {"ranks", "LIST", "include only these ranks, such as 0,4-7"},
                        {"output", "FILE", "write to FILE instead of standard output", 'o'},
                        {"jobs", "N", "use N threads (default: one for each CPU)"}});
    return own;
}

const ReportFormat& chosen_format(const Options& options, const Option& format_option) {
    const std::string name =
        options.choice(format_option.name, format_option.choices).value_or(format_option.choices.front());
    return *std::ranges::find(report_formats, name, &ReportFormat::name);
}

std::string chosen_table(const Options& options, const ReportFormat& format) {
    if (options.has("table") && !format.has_one_table)
        throw usage_error(
            "--table chooses what CSV holds, and does not apply to --format=" + std::string{format.name},
            "add --format=csv");
    return options.value("table").value_or("");
}

View basic_view(const Options& options) {
    const auto ranks = options.value("ranks");
    return {.metric = options.value("metric"),
            .ranks = ranks ? RankSelection::parse(*ranks) : RankSelection{}};
}

LoadRequest load_request(const Options& options, std::vector<std::string> inputs) {
    refuse_to_overwrite_inputs(options.value("output"), options.operands());
    return {std::move(inputs), symbol_search(options), options.number("jobs", 1).value_or(0)};
}

TextStyle output_style(const Options& options) {
    return options.has("output") ? TextStyle{} : text_style(STDOUT_FILENO);
}

}  // namespace mpiprof
