# All but main.cpp is shared with mpiprof-merge.
mpiprof_library(commands USES cli doctor export job pipeline LINKS fmt::fmt)
target_compile_definitions(mpiprof_commands PUBLIC MPIPROF_VERSION="${PROJECT_VERSION}")

add_executable(mpiprof main.cpp)
target_link_libraries(mpiprof PRIVATE mpiprof_commands)
mpiprof_sanitize(mpiprof)
