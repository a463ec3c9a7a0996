# What the auditor, the recorder and mpiprof-rank share. It needs no libc.
mpiprof_injected(mpiprof_load_log STATIC SOURCES container_link.cpp forced_table.cpp load_log.cpp LINKS mpiprof_freestanding)

mpiprof_injected(mpiprof_load_recorder OBJECT SOURCES load_recorder.cpp USES runtime)
mpiprof_injected(mpiprof-force MODULE SOURCES dlopen_redirector.cpp LINKS mpiprof_load_log USES runtime)
