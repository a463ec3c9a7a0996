mpiprof_injected(mpiprof-gperftools MODULE USES runtime)
