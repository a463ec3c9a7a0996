mpiprof_injected(mpiprof_probes OBJECT USES region_counting)
# This code runs between the program's own instructions, and saves only the general registers. So it must use
# no others, and no loop of it may become a call of memset.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(mpiprof_probes PRIVATE -mno-sse -mno-mmx -fno-builtin)
else()
  target_compile_options(mpiprof_probes PRIVATE -mgeneral-regs-only -mno-outline-atomics -fno-builtin)
endif()
