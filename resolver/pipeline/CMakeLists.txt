pkg_check_modules(deflate REQUIRED IMPORTED_TARGET libdeflate)
mpiprof_library(pipeline USES analysis unwind LINKS PkgConfig::deflate)
