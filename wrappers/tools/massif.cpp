// valgrind's massif: how large the heap gets, and where it was allocated.
#include "wrappers/tools/tool.hpp"
#include "wrappers/tools/valgrind.hpp"

namespace mpiprof {
namespace {

class MassifRecording : public ValgrindRecording {
public:
    explicit MassifRecording(const ToolContext& context) : ValgrindRecording{context, "massif"} {}

private:
    std::vector<std::string> tool_options() const override {
        // massif marks a peak only when memory is freed after it. With a tree in every snapshot, a heap that
        // never shrinks has one too. Stacks must be whole for a share to be told from MPI's.
        return {"--massif-out-file=" + file_pattern("massif.out."),
                "--detailed-freq=1",
                "--max-snapshots=20",
                "--time-unit=B",
                "--threshold=0.1",
                "--depth=100"};
    }
};

}  // namespace

constinit const Tool massif_tool{
    .name = "massif",
    .notice = "massif runs the program about 10 times slower",
    .validate = validate_valgrind_plan,
    .find_missing = find_missing_valgrind,
    .bytes_per_minute = [](const ToolPlan&) { return std::uint64_t{1} << 20; },
    .record = record_with<MassifRecording>,
};

}  // namespace mpiprof
