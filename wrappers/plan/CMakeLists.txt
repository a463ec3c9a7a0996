mpiprof_library(plan USES rundir system)
target_compile_definitions(mpiprof_plan PRIVATE MPIPROF_VERSION="${PROJECT_VERSION}")
