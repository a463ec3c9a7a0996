pkg_check_modules(deflate REQUIRED IMPORTED_TARGET libdeflate)
mpiprof_library(report USES analysis crashes libraries text LINKS fmt::fmt PkgConfig::deflate mpiprof_parallel)
include(page/embed.cmake)
target_include_directories(mpiprof_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
