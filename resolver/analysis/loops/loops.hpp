// The hot innermost loops: what one iteration does, and what limits it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "resolver/analysis/analysis.hpp"
#include "resolver/analysis/loops/measured_loop.hpp"
#include "resolver/code/loop_flow.hpp"
#include "wrappers/rundir/patch_plan.hpp"

namespace mpiprof {

/// The best case for an iteration, with all data in the first-level cache.
struct CycleEstimate {
    enum class Bottleneck { ports, dispatch, dependency };

    double cycles = 0;
    Bottleneck bottleneck = Bottleneck::ports;
    std::string busiest_port;
    std::string cpu;        ///< the model that was simulated
    std::string port_work;  ///< what keeps that port busy, in words: "loads"
};

/// Counts are for one iteration; in a branchy loop, for all its ways together.
struct Loop {
    FunctionId function;
    Architecture architecture = Architecture::unknown;
    ElfAddress header{};
    std::vector<ListedInstruction> body;
    Cost cost = 0;
    std::optional<Cost> iterations;  ///< where every instruction was counted

    std::string file;
    std::uint32_t first_line = 0;
    std::uint32_t last_line = 0;

    std::uint32_t flops = 0;
    std::uint32_t vector_flops = 0;
    std::uint32_t vector_bits = 0;  ///< the widest packed arithmetic; 0 for scalar
    std::uint32_t bytes_loaded = 0;
    std::uint32_t bytes_stored = 0;
    std::uint32_t divisions = 0;
    std::uint32_t square_roots = 0;
    std::uint32_t calls = 0;
    std::uint32_t spills = 0;  ///< instructions that use the stack
    std::uint32_t undecoded = 0;
    bool branchy = false;

    // From following its values; see LoopFlow.
    std::optional<std::int64_t>
        constant_stride;  ///< the largest; none where its addresses cannot be followed
    std::optional<std::int64_t> wasteful_constant_stride;
    bool has_variable_stride = false;
    std::uint32_t gathers = 0;       ///< accesses whose address comes from its data
    std::uint32_t moving_bytes = 0;  ///< that it loads and stores at addresses which change
    Chain chain = Chain::none;
    bool chases = false;

    std::string flags;          ///< see BuildFlags
    std::string tuned_library;  ///< its library's name, if that picks its kernels at run time
    std::optional<std::uint32_t> cpu_vector_bits;  ///< of the nodes, where a run recorded it
    std::optional<CycleEstimate> estimate;
    std::optional<MeasuredLoop> measured;

    bool can_be_estimated() const { return !branchy && calls == 0 && undecoded == 0; }

    /// The largest. Nothing while one of them is known only at run time.
    std::optional<std::int64_t> stride_bytes() const;
    std::optional<std::int64_t> wasteful_stride() const;

    /// Without a measurement, it is known only for a loop that cannot be waiting for memory.
    Bound bound() const;
};

/// The most that could be saved, as shares of a measured loop's time.
struct LoopSavings {
    std::optional<double> by_locality;
    std::optional<double> by_vectors;
    double by_cure = 0;  ///< of what bounds it
};

LoopSavings loop_savings(const Loop& loop);

/// "solver.f90:12-14", or its address.
std::string loop_place(const Loop& loop);

/// What this much of the cost adds to the job's wall time. Nothing for a metric that is no time.
std::optional<double> wall_ns_of(const Analysis& analysis, Cost cost);

/// The functions whose loops are worth a look, hottest first.
std::vector<FunctionId> hot_functions(const Summary& summary, std::size_t most, Cost least);

/// Hottest first, without estimates. `unreadable` gets the functions whose code is not found.
std::vector<Loop> find_loops(const Analysis& analysis, std::span<const FunctionId> functions,
                             std::vector<FunctionId>* unreadable = nullptr);

/// By which the second run of --measure names it.
std::string loop_key(const Analysis& analysis, const Loop& loop);

/// What follows from the figures.
std::string loop_advice(const Loop& loop);

/// In numbers of a listing's instructions.
struct NaturalLoop {
    std::size_t header = 0;
    std::vector<std::size_t> body;  ///< rising, with the header
    bool branchy = false;           ///< an iteration can take more than one way through it
};

/// From the control-flow graph and its dominators.
std::vector<NaturalLoop> innermost_loops(const Listing& listing, ElfAddress entry);

/// For each function, the pieces of code that hold any of its locations; for one that was inlined, those of
/// the functions around it. A listing is empty where the code that ran is not found.
std::vector<Listing> list_functions(const Profile& profile, const Symbols& symbols,
                                    std::span<const FunctionId> functions, ModuleStore& modules);

/// The newest llvm-mca on PATH, since an older one lacks the models of newer processors.
std::optional<std::string> find_llvm_mca();

/// For Rank::cpu_model.
std::optional<std::string> llvm_name_of_cpu(const std::string& model);

/// `cpu` is one of LLVM's names, or "native". Nothing where llvm-mca refuses the code or the name.
std::optional<CycleEstimate> estimate_cycles(const std::string& llvm_mca, const Loop& loop,
                                             const std::string& cpu);

struct LoopRequest {
    std::size_t most = 5;            ///< 0 for all
    std::optional<std::string> cpu;  ///< LLVM's name; by default that of the nodes
    double least_share = 0;          ///< of the cost
};

struct HotLoops {
    std::vector<Loop> loops;
    std::vector<Problem> warnings;
};

/// In the program's own computing, whatever the view folds.
HotLoops find_hot_loops(const Analysis& analysis, const LoopRequest& request);

std::vector<WishedLoop> loops_to_measure(const Analysis& analysis, const LoopRequest& request);

/// The answer of `mpiprof loops`.
Report loop_report(std::shared_ptr<const NamedMeasurements> job, const View& view,
                   const LoopRequest& request);

}  // namespace mpiprof
