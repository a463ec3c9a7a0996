mpiprof_library(rundir USES system)
target_compile_definitions(mpiprof_rundir PRIVATE MPIPROF_VERSION="${PROJECT_VERSION}")
