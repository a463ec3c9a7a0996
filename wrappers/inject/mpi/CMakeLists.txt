mpiprof_injected(mpiprof_mpi_detours OBJECT USES crash_recorder probes)
# Stacks that follow frame pointers must get through a detour.
target_compile_options(mpiprof_mpi_detours PRIVATE -fno-omit-frame-pointer)
# A wide load of words that were just stored one by one waits for all earlier stores, those of a message too.
target_compile_options(mpiprof_mpi_detours PRIVATE -fno-tree-slp-vectorize)
# As one source, the whole way of a frequent call can be inlined; see calls.cpp.
set_target_properties(mpiprof_mpi_detours PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE BATCH UNITY_BUILD_BATCH_SIZE 0)
