pkg_check_modules(deflate REQUIRED IMPORTED_TARGET libdeflate)
mpiprof_library(debuginfo USES model message LINKS PkgConfig::deflate fmt::fmt)
