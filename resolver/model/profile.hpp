// The measurements of all ranks, before anything has a name.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "resolver/model/costs.hpp"
#include "resolver/model/module.hpp"
#include "resolver/model/rank.hpp"
#include "wrappers/message/problem.hpp"

namespace mpiprof {

struct Metric {
    std::string name;  ///< "cpu-clock", "Ir", "samples"
    std::string unit;  ///< "ns", "samples", "instructions" or "events"
    bool sampled = false;
};

/// The name and line that the input itself gives to code.
struct Label {
    std::string function;  ///< empty where the input has only an address for a name
    std::string file;
    std::uint32_t line = 0;
};
using LabelId = Id<Label>;

/// Each tool records its own kind of address; callgrind may record none.
using Position = std::variant<std::monostate, RuntimeAddress, FileOffset, ElfAddress>;

/// A place in code. In a caller's frame it lies inside the call instruction.
struct Location {
    ModuleId module;
    Position position;
    LabelId label;
};

/// One frame of a stack. A caller always has a lower id than its callees.
struct StackNode {
    StackId caller;       ///< none in the outermost frame
    LocationId location;  ///< none in an outermost frame that stands for the lost part of a cut stack
};

enum class CostShape {
    flat,    ///< self costs alone
    stacks,  ///< sampled call stacks
    arcs,    ///< self costs and call arcs
};

enum class StackSource { none, frame_pointers, unwinding, branch_records };

/// What ran, as far as the inputs show.
struct JobDescription {
    std::vector<std::string> command;
    std::string tool;           ///< "perf", "callgrind", "pprof"
    std::string run_directory;  ///< as the user named it; empty for profilers' own files
    StackSource stack_source = StackSource::none;
    std::optional<std::uint32_t> stack_size;  ///< the bytes of stack that perf copied for each sample
    std::optional<int> exit_status;           ///< of a run whose launcher has ended
    std::uint32_t repetitions = 1;            ///< as --repeat asked
    std::string binding_option;               ///< see RunRecord
    bool has_hung = false;                    ///< the same
};

struct Profile {
    JobDescription job;
    CostShape shape = CostShape::flat;
    Table<Metric> metrics;
    Table<Module> modules;
    Table<Label> labels;
    Table<Location> locations;
    Table<StackNode> stacks;
    Table<Rank> ranks;  ///< by rising number
    CostStore costs;
    std::vector<Problem> warnings;
    bool misattributed = false;  ///< the profiler has charged costs to the wrong code
};

}  // namespace mpiprof
