// No profiler: only what each rank loaded, and how it ended, is recorded.
#include "wrappers/tools/tool.hpp"

namespace mpiprof {

constinit const Tool none_tool{
    .name = "none",
    .validate =
        [](const ToolPlan& plan) {
            refuse_sampling_options(plan);
            if (plan.arguments.empty()) return;
            throw usage_error("--tool=none takes no --tool-arg", "leave it out, or name a tool");
        },
    .find_missing = [] { return std::optional<Problem>{}; },
    .bytes_per_minute = [](const ToolPlan&) { return std::uint64_t{0}; },
    .record = [](const ToolContext&) { return std::make_unique<ToolRecording>(); },
};

}  // namespace mpiprof
