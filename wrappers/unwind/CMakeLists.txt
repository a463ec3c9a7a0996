# The same sources are built twice: for the resolver and mpiprof-rank, and, without outside/, for the runtime.
mpiprof_library(unwinder USES system)
mpiprof_injected(mpiprof_unwinder_inside STATIC)
set_target_properties(mpiprof_unwinder_inside PROPERTIES UNITY_BUILD ${CMAKE_UNITY_BUILD})
