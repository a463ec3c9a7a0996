pkg_check_modules(deflate REQUIRED IMPORTED_TARGET libdeflate)
mpiprof_library(debuginfo USES elf parallel LINKS PkgConfig::deflate fmt::fmt)
mpiprof_load_late(mpiprof_debuginfo libarchive)

# Only its header: the client is loaded when DEBUGINFOD_URLS asks for it.
pkg_check_modules(debuginfod REQUIRED libdebuginfod)
target_include_directories(mpiprof_debuginfo SYSTEM PRIVATE ${debuginfod_INCLUDE_DIRS})
