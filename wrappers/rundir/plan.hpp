// What the launcher tells every rank. It travels as the first argument of mpiprof-rank:
//     mpiprof-rank PLAN PROGRAM [ARGUMENT...]
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wrappers/message/ranges.hpp"
#include "wrappers/rundir/loader_plan.hpp"
#include "wrappers/rundir/patch_plan.hpp"

namespace mpiprof {

enum class CallGraph { dwarf, frame_pointers, none };

/// What is unset is left to the tool's file.
struct ToolPlan {
    std::string name = "auto";
    std::vector<std::string> arguments;
    std::optional<std::uint32_t> frequency;
    std::optional<CallGraph> call_graph;
    std::optional<std::uint32_t> stack_size;
    std::vector<std::string> events;
    std::uint64_t max_size = std::uint64_t{1} << 30;
    std::vector<std::string> debug_dirs;  ///< absolute
    bool mpi_timing = true;
    bool start_paused = false;
    bool obeys_pauses = true;  ///< those of MPI_Pcontrol and mpiprof_pause
};

/// The loader plan's variables while they travel. See sealed_variables.hpp.
struct SealedVariables {
    std::string bytes;
    std::string key_variable;  ///< empty where the launcher cannot carry the key
};

struct Plan {
    std::string run_directory;  ///< absolute
    std::string run_id;         ///< random; tells this run's folder from another at the same path
    bool launched = true;  ///< false without a launcher: the one process is rank 0 whatever the variables say
    std::vector<std::string> rank_variables;  ///< those in which the launcher tells the rank, if it is known
    std::vector<std::string> installed_at;    ///< the paths of mpiprof-rank; a launcher may start a copy
    RankSelection ranks;
    bool has_hang_timeout = false;  ///< then ranks without a profiler tell where they stand, too
    ToolPlan tool;
    LoaderPlan loader;
    SealedVariables sealed;
    PatchWishes patches;
};

/// One word that no launcher or remote shell reinterprets.
std::string encode_plan(const Plan& plan);

/// Throws an Error for a word that another version of mpiprof, or nothing of mpiprof, made.
Plan decode_plan(std::string_view word);

/// The same two for any other record that travels to the nodes.
std::string encode_record(Record record);
Record decode_record(std::string_view word);

/// Open MPI acts on words such as --mca even among the program's arguments, so those get a prefix on their
/// way to mpiprof-rank. Nearly every word stays as it is.
std::string escape_argument(std::string word);
std::string unescape_argument(std::string word);

}  // namespace mpiprof
