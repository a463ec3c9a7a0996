pkg_check_modules(deflate REQUIRED IMPORTED_TARGET libdeflate)
mpiprof_library(pipeline USES analysis import libraries symbols unwind LINKS PkgConfig::deflate)
