pkg_check_modules(deflate REQUIRED IMPORTED_TARGET libdeflate)
mpiprof_library(export USES pipeline debuginfo report LINKS PkgConfig::deflate fmt::fmt)
