mpiprof_injected(mpiprof_mpi_detours OBJECT USES crash_recorder region_counting)
# Stacks that follow frame pointers must get through a detour.
target_compile_options(mpiprof_mpi_detours PRIVATE -fno-omit-frame-pointer)
