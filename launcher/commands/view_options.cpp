#include "launcher/commands/view_options.hpp"

#include <unistd.h>

#include "launcher/cli/terminal.hpp"
#include "launcher/commands/symbol_options.hpp"

namespace mpiprof {

OptionGroup with_view_options(OptionGroup own) {
    own.options.insert(own.options.end(),
                       {{"metric", "NAME", "the event to look at, where the profile has several"},
                        {"ranks", "LIST", "only these ranks, as in 0,4-7"},
                        {"output", "FILE", "write there instead of to standard output", 'o'},
                        {"jobs", "N", "threads to use; all processors by default"}});
    return own;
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
