#include "launcher/commands/view_options.hpp"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "launcher/cli/terminal.hpp"
#include "launcher/commands/symbol_options.hpp"

namespace mpiprof {
namespace {

/// "1.5" or "1.5s"; `otherwise` for an empty text.
std::optional<std::int64_t> parse_moment(std::string_view text, std::int64_t otherwise) {
    constexpr double latest_seconds = 1e9;
    if (text.empty()) return otherwise;
    if (text.ends_with('s')) text.remove_suffix(1);
    double seconds = 0;
    const char* const end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, seconds);
    if (error != std::errc{} || stop != end || std::isnan(seconds) || seconds < 0) return std::nullopt;
    return std::llround(std::min(seconds, latest_seconds) * 1e9);
}

TimeRange parse_window(const std::string& text) {
    const std::size_t colon = text.find(':');
    const auto from_ns = parse_moment(text.substr(0, colon), 0);
    const auto to_ns =
        colon != std::string::npos ? parse_moment(text.substr(colon + 1), INT64_MAX) : std::nullopt;
    if (!from_ns || !to_ns) {
        throw usage_error(
            "--time cannot be '" + text + "'",
            "give FROM:TO in seconds since the job's start, as in --time=10:12.5; either may be left out");
    }
    if (*from_ns >= *to_ns)
        throw usage_error("--time=" + text + " does not end after it begins", "give the earlier time first");
    return {*from_ns, *to_ns};
}

}  // namespace

OptionGroup with_view_options(OptionGroup own) {
    own.options.insert(
        own.options.end(),
        {{"metric", "NAME", "show wall-time, or another event of the profile"},
         {"ranks", "LIST", "include only these ranks, such as 0,4-7"},
         {"time", "FROM:TO", "include only these seconds since the job's start; either may be left out"},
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
    const auto window = options.value("time");
    return {.metric = options.value("metric"),
            .ranks = ranks ? RankSelection::parse(*ranks) : RankSelection{},
            .window = window ? std::optional{parse_window(*window)} : std::nullopt};
}

void print_window(const std::string& window) {
    if (!window.empty()) print_problem({.what = "this holds only " + window});
}

LoadRequest load_request(const Options& options, std::vector<std::string> inputs) {
    refuse_to_overwrite_inputs(options.value("output"), options.operands());
    return {std::move(inputs), symbol_search(options), options.number("jobs", 1).value_or(0)};
}

TextStyle output_style(const Options& options) {
    return options.has("output") ? TextStyle{} : text_style(STDOUT_FILENO);
}

}  // namespace mpiprof
