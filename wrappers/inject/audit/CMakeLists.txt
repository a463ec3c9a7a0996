# With a libc of its own an auditor would cost static TLS, and need the right one on every node.
add_library(mpiprof-audit MODULE auditor.cpp string_functions.cpp)
target_link_libraries(mpiprof-audit PRIVATE mpiprof_freestanding mpiprof_no_runtime)
target_link_options(mpiprof-audit PRIVATE -nostdlib LINKER:--no-undefined)
set_source_files_properties(string_functions.cpp PROPERTIES COMPILE_OPTIONS -ffreestanding)
