// valgrind's memcheck: invalid accesses, uninitialized values and leaks.
#include <unistd.h>

#include <map>

#include "wrappers/message/words.hpp"
#include "wrappers/system/processes.hpp"
#include "wrappers/tools/tool.hpp"
#include "wrappers/tools/valgrind.hpp"

namespace mpiprof {
namespace {

/// Those of the Open MPI that started this rank, or else of the one on PATH.
std::optional<std::filesystem::path> open_mpi_suppressions() {
    std::vector<std::filesystem::path> prefixes;
    if (const char* const prefix = std::getenv("OPAL_PREFIX")) prefixes.emplace_back(prefix);
    if (const auto info = find_on_path("ompi_info")) prefixes.push_back(info->parent_path().parent_path());
    for (const std::filesystem::path& prefix : prefixes) {
        std::filesystem::path file = prefix / "share/openmpi/openmpi-valgrind.supp";
        if (access(file.c_str(), R_OK) == 0) return file;
    }
    return std::nullopt;
}

class MemcheckRecording : public ValgrindRecording {
public:
    explicit MemcheckRecording(const ToolContext& context) : ValgrindRecording{context, "memcheck"} {}

    /// valgrind has no command that ends its reports, so the files are cut back to this moment.
    void stop() override { kept_sizes_ = tool_file_sizes(context().rank_folder); }

    void tick() override {
        if (!kept_sizes_) return;
        for (const auto& [file, size] : tool_file_sizes(context().rank_folder)) {
            const std::uint64_t kept = (*kept_sizes_)[file];
            std::error_code ignored;
            if (size > kept) std::filesystem::resize_file(file, kept, ignored);
        }
    }

    void finish(const ProgramEnd& program, RankEnd& end) override {
        ValgrindRecording::finish(program, end);
        tick();
    }

private:
    std::vector<std::string> tool_options() const override {
        std::vector<std::string> options{"--xml=yes", "--xml-file=" + file_pattern("memcheck.xml."),
                                         "--num-callers=40", "--show-leak-kinds=definite",
                                         "--errors-for-leak-kinds=definite"};
        if (const auto file = open_mpi_suppressions()) options.push_back("--suppressions=" + file->string());
        return options;
    }

    std::optional<std::map<std::filesystem::path, std::uint64_t>> kept_sizes_;
};

}  // namespace

constinit const Tool memcheck_tool{
    .name = "memcheck",
    .notice = "memcheck runs the program about 30 times slower; choose a small input",
    .validate =
        [](const ToolPlan& plan) {
            validate_valgrind_plan(plan);
            refuse_tool_arguments(plan, {"--xml", "--xml-file", "--xml-fd"});
        },
    .find_missing = find_missing_valgrind,
    .bytes_per_minute = [](const ToolPlan&) { return std::uint64_t{1} << 20; },
    .record = record_with<MemcheckRecording>,
};

}  // namespace mpiprof
