mpiprof_library(plan USES rundir)
target_compile_definitions(mpiprof_plan PRIVATE MPIPROF_VERSION="${PROJECT_VERSION}")
