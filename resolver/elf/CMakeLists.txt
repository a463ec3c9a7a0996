pkg_check_modules(elfutils REQUIRED IMPORTED_TARGET libelf libdw)
mpiprof_library(elf USES unwinder bytes model message LINKS PkgConfig::elfutils)
