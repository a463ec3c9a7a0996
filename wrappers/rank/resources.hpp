// The collectors that watch, through /proc, which memory and which cores a rank uses.
#pragma once

#include <set>

#include "wrappers/tools/recording.hpp"

namespace mpiprof {

/// The rank's peak and course of memory, its limit, and whether the kernel killed it for lack of memory.
std::unique_ptr<Collector> collect_memory();

/// Where the busy threads may run and did run, and how long they waited for a core.
std::unique_ptr<Collector> collect_placement(const ToolContext& context);

/// Knows the rank's processes without searching: each one makes a request when it starts.
class ProcessWatcher : public Collector {
public:
    void start(pid_t program) override { processes_.insert(program); }

    OwnedDescriptor answer(const Request& request) override {
        processes_.insert(request.sender);
        return {};
    }

protected:
    /// `look` gets each process's folder in /proc, and returns false for one that is gone.
    void look_at_processes(const auto& look) {
        std::erase_if(processes_, [&](pid_t pid) { return !look("/proc/" + std::to_string(pid)); });
    }

private:
    std::set<pid_t> processes_;
};

}  // namespace mpiprof
