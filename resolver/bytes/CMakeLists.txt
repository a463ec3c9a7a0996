pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(lzma REQUIRED IMPORTED_TARGET liblzma)
pkg_check_modules(deflate REQUIRED IMPORTED_TARGET libdeflate)
mpiprof_library(bytes USES message LINKS PkgConfig::zstd PkgConfig::lzma PkgConfig::deflate)
