mpiprof_library(report USES analysis text LINKS fmt::fmt mpiprof_parallel)
include(page/embed.cmake)
target_include_directories(mpiprof_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
