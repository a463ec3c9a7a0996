mpiprof_add_subfolders(.)
mpiprof_injected(mpiprof_runtime OBJECT USES freestanding unwinder)
