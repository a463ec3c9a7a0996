pkg_check_modules(archive REQUIRED IMPORTED_TARGET libarchive)
pkg_check_modules(deflate REQUIRED IMPORTED_TARGET libdeflate)
mpiprof_library(debuginfo USES elf model message
                LINKS mpiprof_parallel PkgConfig::archive PkgConfig::deflate fmt::fmt ${CMAKE_DL_LIBS})

# Only its header: the client is loaded when DEBUGINFOD_URLS asks for it.
pkg_check_modules(debuginfod REQUIRED libdebuginfod)
target_include_directories(mpiprof_debuginfo SYSTEM PRIVATE ${debuginfod_INCLUDE_DIRS})
