pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
mpiprof_library(export USES pipeline debuginfo report LINKS fmt::fmt PkgConfig::zstd)
