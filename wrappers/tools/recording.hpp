// What a tool's file provides: a description, and a ToolRecording that mpiprof-rank drives.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wrappers/collector/collector.hpp"
#include "wrappers/rundir/environment.hpp"
#include "wrappers/rundir/plan.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {

class CallPaths;
class FileWriter;
class PauseSwitch;
struct MpiProcesses;

struct ToolContext {
    ToolPlan plan;
    std::filesystem::path rank_folder;
    std::filesystem::path library_folder;  ///< holds mpiprof's own shared libraries
    std::filesystem::path program;         ///< as found on PATH
    RankNumber local_ranks = 1;            ///< how many are profiled on this host, at most
    std::chrono::seconds flush_interval{30};
    bool has_private_variables = false;   ///< those of --env, whose values no file may get
    const PauseSwitch* pauses = nullptr;  ///< set before the recording is made
    CallPaths* call_paths = nullptr;      ///< likewise
    FileWriter* files = nullptr;          ///< likewise

    /// For the collectors after that of MPI times; null where there is none.
    const MpiProcesses* mpi = nullptr;
};

/// How the program will be started.
struct Launch {
    std::filesystem::path file;
    std::vector<std::string> command;
    Environment environment;
};

/// The collector that runs one rank under one tool. The base class records nothing.
class ToolRecording : public Collector {
public:
    /// Before the loader's variables are set. Throws an Error where the tool cannot work.
    virtual void prepare(Launch& /*launch*/) {}

    /// The process exists and waits before its exec, to run in `environment`. Throws likewise.
    virtual void attach(pid_t /*program*/, const Environment& /*environment*/) {}

    /// For a tool that pauses. The program waits until this returns.
    virtual void set_paused(bool /*paused*/) {}

    /// The size of the tool's files, for --max-size. Nothing for a tool whose files do not grow.
    virtual std::optional<std::uint64_t> recorded_bytes() const { return std::nullopt; }

    /// Ends the recording early, and leaves the program running.
    virtual void stop() {}
};

/// Throws a usage Error for --frequency, --call-graph, --stack-size and --event.
void refuse_sampling_options(const ToolPlan& plan);

struct Tool {
    std::string_view name;
    bool samples = false;  ///< leaves the program its speed, so that timing its MPI calls means something
    bool pauses = false;   ///< obeys MPI_Pcontrol and --start-paused
    std::string_view notice;
    void (*validate)(const ToolPlan&) = refuse_sampling_options;
    std::optional<Problem> (*find_missing)() = [] { return std::optional<Problem>{}; };
    std::uint64_t (*bytes_per_minute)(const ToolPlan&) = [](const ToolPlan&) { return std::uint64_t{0}; };
    std::unique_ptr<ToolRecording> (*record)(const ToolContext&) = [](const ToolContext&) {
        return std::make_unique<ToolRecording>();
    };
};

template <class Kind>
std::unique_ptr<ToolRecording> record_with(const ToolContext& context) {
    return std::make_unique<Kind>(context);
}

/// Throws a usage Error where --tool-arg has one of these options, which would move the tool's files.
void refuse_tool_arguments(const ToolPlan& plan, std::initializer_list<std::string_view> options);

/// 0 where the file is missing.
std::uint64_t size_of_file(const std::filesystem::path& file);

/// For a tool that chooses its files' names itself. This lists the folder.
std::map<std::filesystem::path, std::uint64_t> tool_file_sizes(const std::filesystem::path& rank_folder);
std::uint64_t tool_file_bytes(const std::filesystem::path& rank_folder);

/// The warning for a profile that could not be written.
Problem unwritten_profile(std::string reason);

}  // namespace mpiprof
