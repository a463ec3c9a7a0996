#include "wrappers/tools/recording.hpp"

#include "wrappers/rundir/layout.hpp"

namespace mpiprof {

void refuse_sampling_options(const ToolPlan& plan) {
    const auto refuse = [&](bool given, const std::string& option) {
        if (!given) return;
        throw usage_error(option + " does not apply to --tool=" + plan.name,
                          "leave it out, or use --tool=perf");
    };
    refuse(plan.frequency.has_value(), "--frequency");
    refuse(plan.call_graph.has_value(), "--call-graph");
    refuse(plan.stack_size.has_value(), "--stack-size");
    if (plan.events.empty()) return;
    throw usage_error("--event does not apply to --tool=" + plan.name,
                      "leave it out, or use --tool=perf to sample events, or --tool=stat to count them");
}

void refuse_tool_arguments(const ToolPlan& plan, std::initializer_list<std::string_view> options) {
    for (const std::string& argument : plan.arguments) {
        for (const std::string_view option : options) {
            if (argument.substr(0, argument.find('=')) != option) continue;
            throw usage_error(
                "--tool-arg=" + argument + " would conflict with how mpiprof controls the recording",
                "leave it out; -o DIR chooses where the files go");
        }
    }
}

std::uint64_t size_of_file(const std::filesystem::path& file) {
    std::error_code missing;
    const std::uint64_t size = std::filesystem::file_size(file, missing);
    return missing ? 0 : size;
}

std::map<std::filesystem::path, std::uint64_t> tool_file_sizes(const std::filesystem::path& rank_folder) {
    std::map<std::filesystem::path, std::uint64_t> sizes;
    for (const std::filesystem::path& file : list_tool_files(rank_folder)) sizes[file] = size_of_file(file);
    return sizes;
}

std::uint64_t tool_file_bytes(const std::filesystem::path& rank_folder) {
    std::uint64_t total = 0;
    for (const auto& [file, size] : tool_file_sizes(rank_folder)) total += size;
    return total;
}

Problem unwritten_profile(std::string reason) {
    return {
        .what = "the profile is incomplete, since it could not be written; the program kept running",
        .cause = std::move(reason),
        .remedy = "choose a folder with more free space with -o DIR, or profile fewer ranks with --ranks"};
}

}  // namespace mpiprof
