mpiprof_library(pipeline USES import unwind LINKS $<TARGET_NAME_IF_EXISTS:mpiprof_symbols>)
