// The steps of a report that visit the files of every rank. They take most of the time of a large job's
// report, so mpiprof-merge spreads them over many processes. Process 0 makes the report, and the others help
// it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "resolver/import/import.hpp"
#include "resolver/symbols/module_store.hpp"

namespace mpiprof {

/// Processes that send each other messages, arranged as a binomial tree with process 0 at its root.
class ProcessTree {
public:
    virtual ~ProcessTree() = default;

    virtual std::size_t size() const = 0;
    virtual std::size_t self() const = 0;

    /// May wait for the receiver. Messages between two processes keep their order.
    virtual void send(std::size_t to, std::string_view message) = 0;
    virtual std::string receive(std::size_t from) = 0;

    std::optional<std::size_t> parent() const {
        if (self() == 0) return std::nullopt;
        return self() & (self() - 1);
    }

    /// A process and all below it have consecutive numbers, and so have its children's subtrees in this
    /// order.
    std::vector<std::size_t> children() const {
        std::vector<std::size_t> found;
        for (std::size_t step = 1; (self() & step) == 0 && self() + step < size(); step *= 2)
            found.push_back(self() + step);
        return found;
    }
};

struct ReadingTask;

/// The results do not depend on the number of processes.
class RankReading {
public:
    /// With the threads of this process.
    static RankReading& alone();

    /// For the root. `notify` hears when it has to read all ranks by itself.
    RankReading(ProcessTree& processes, std::function<void(const Problem&)> notify)
        : processes_{&processes}, notify_{std::move(notify)} {}

    /// For a plan of one run.
    RunFingerprint fingerprint(const ImportPlan& plan, unsigned jobs);

    Imported read(const ImportPlan& plan, ModuleStore& modules, unsigned jobs);

    /// Ends help_with_reading in all other processes. Returns false where they are in the middle of a task,
    /// as after running out of memory, and can only be killed.
    bool dismiss();

private:
    RankReading() = default;

    template <class Work>
    auto run_everywhere(ReadingTask& task, Work work);

    ProcessTree* processes_ = nullptr;
    std::function<void(const Problem&)> notify_;
    bool is_busy_ = false;
};

/// For all processes but the root.
void help_with_reading(ProcessTree& processes);

}  // namespace mpiprof
