// What mpiprof-rank and the code inside the program agree on, for the children of MPI_Comm_spawn.
// A child is started as
//     mpiprof-rank spawned RECORD FIRST PROGRAM [ARGUMENT...]
// where RECORD is the parent's spawn.<pid>.txt, and FIRST the number that the first child of this call takes.
#pragma once

namespace mpiprof {

inline constexpr const char* spawned_word = "spawned";

/// The rank's own plan, the path of mpiprof-rank, and the number of the job's first child.
inline constexpr const char* spawn_plan_variable = "MPIPROF_SPAWN_PLAN";
inline constexpr const char* spawn_program_variable = "MPIPROF_SPAWN_PROGRAM";
inline constexpr const char* spawn_first_variable = "MPIPROF_SPAWN_FIRST";

/// For rank_folder in layout.hpp. A parent looks for its children's folders.
inline constexpr unsigned ranks_per_folder = 1000;

}  // namespace mpiprof
