// valgrind's cachegrind: simulated cache and branch misses, for machines without counters.
#include "wrappers/tools/tool.hpp"
#include "wrappers/tools/valgrind.hpp"

namespace mpiprof {
namespace {

class CachegrindRecording : public ValgrindRecording {
public:
    explicit CachegrindRecording(const ToolContext& context) : ValgrindRecording{context, "cachegrind"} {}

private:
    std::vector<std::string> tool_options() const override {
        return {"--cachegrind-out-file=" + file_pattern("cachegrind.out."), "--cache-sim=yes",
                "--branch-sim=yes"};
    }
};

}  // namespace

constinit const Tool cachegrind_tool{
    .name = "cachegrind",
    .notice = "cachegrind runs the program about 50 times slower; choose a small input",
    .validate = validate_valgrind_plan,
    .find_missing = find_missing_valgrind,
    .bytes_per_minute = [](const ToolPlan&) { return std::uint64_t{1} << 20; },
    .record = record_with<CachegrindRecording>,
};

}  // namespace mpiprof
