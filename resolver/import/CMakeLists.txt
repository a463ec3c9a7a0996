find_package(EXPAT REQUIRED)
pkg_check_modules(deflate REQUIRED IMPORTED_TARGET libdeflate)
mpiprof_library(import USES bytes model parallel LINKS fmt::fmt EXPAT::EXPAT PkgConfig::deflate)
