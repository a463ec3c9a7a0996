// Carries mpiprof into the containers that a rank starts with Apptainer or Singularity.
//
// 1. The runtime starts with mpiprof's libraries in it, like any process of the rank and also behind a
//    script. Before any of its code runs, it starts over without them, and with options that mount
//    lib/mpiprof and the rank's folder and that put the auditor into the container.
// 2. The auditor needs no C library, and musl ignores it, so it cannot keep a program from running. It shows
//    the image's glibc to mpiprof-rank, and the process starts over with what that glibc can load.
// 3. Each file that is loaded inside, and that the host lacks, is copied into the run directory.
#pragma once

#include <chrono>

#include "wrappers/container/container_line.hpp"
#include "wrappers/container/image_files.hpp"
#include "wrappers/loader/loader_setup.hpp"

namespace mpiprof {

/// What a process is executed with.
struct Invocation {
    std::vector<std::string> arguments;
    Environment environment;
};

struct ContainerSetting {
    LoaderPlan plan;
    LoaderContext loader;
    Environment tool_variables;  ///< what the libraries in the program read, besides the loader's variables
    std::filesystem::path run;
    bool starts_paused = false;
    bool is_node_local =
        false;  ///< `run` is on this host only, and the rank's folder is copied from there later

    /// The tool that runs the program itself, as valgrind does. Empty for one that watches from the side.
    std::string_view enclosing_tool;
};

/// Throws an Error where the rank's command starts a container at once, and the tool cannot follow.
void refuse_container_under(std::string_view enclosing_tool, std::span<const std::string> command);

class ContainerService : public Collector {
public:
    explicit ContainerService(ContainerSetting setting);

    OwnedDescriptor answer(const Request& request) override;
    void finish(const ProgramEnd& program, RankEnd& end) override;

private:
    using Clock = std::chrono::steady_clock;

    OwnedDescriptor start_runtime(const Request& request);
    OwnedDescriptor enter(const Request& request);

    /// Lets the process go on without mpiprof, or ends it where the plan cannot be kept that way.
    OwnedDescriptor stay_outside(const Obstacle& obstacle, const Invocation& plain);
    void note_obstacle(const Obstacle& obstacle);

    ContainerSetting setting_;
    ImageCopies copies_;
    std::optional<ContainerLine> line_;  ///< of the latest container
    bool awaits_entry_ = false;
    std::optional<Clock::time_point> setup_start_;
    Clock::duration
        setup_{};  ///< how long the rank's own process took, as a runtime, to set its container up
    LoaderOutcome outcome_;
};

}  // namespace mpiprof
