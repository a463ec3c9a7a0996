# With a libc of its own an auditor would cost static TLS, and need the right one on every node.
mpiprof_injected(mpiprof-audit MODULE WITHOUT_LIBC LINKS mpiprof_load_log)
set_source_files_properties(string_functions.cpp PROPERTIES COMPILE_OPTIONS -ffreestanding)
