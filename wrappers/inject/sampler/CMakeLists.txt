mpiprof_injected(mpiprof_sampler OBJECT USES runtime)
