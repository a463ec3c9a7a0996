pkg_check_modules(deflate REQUIRED IMPORTED_TARGET libdeflate)
pkg_check_modules(libarchive REQUIRED IMPORTED_TARGET libarchive)
mpiprof_library(debuginfo USES elf parallel LINKS PkgConfig::deflate PkgConfig::libarchive fmt::fmt ${CMAKE_DL_LIBS})

# Only its header: the client is loaded when DEBUGINFOD_URLS asks for it.
pkg_check_modules(debuginfod REQUIRED libdebuginfod)
target_include_directories(mpiprof_debuginfo SYSTEM PRIVATE ${debuginfod_INCLUDE_DIRS})
