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
};

}  // namespace mpiprof
