# Enters the profiled program, so it links nothing but libc.
add_library(mpiprof-preload MODULE load_recorder.cpp)
set_target_properties(mpiprof-preload PROPERTIES LINKER_LANGUAGE C)
target_link_libraries(mpiprof-preload PRIVATE mpiprof_freestanding mpiprof_no_runtime ${CMAKE_DL_LIBS} Threads::Threads)
target_link_options(mpiprof-preload PRIVATE LINKER:--as-needed LINKER:--no-undefined)

# A library of its own, so that dlopen is interposed only where libraries are forced without the auditor.
add_library(mpiprof-force MODULE dlopen_redirector.cpp)
set_target_properties(mpiprof-force PROPERTIES LINKER_LANGUAGE C)
target_compile_options(mpiprof-force PRIVATE -foptimize-sibling-calls)
target_link_libraries(mpiprof-force PRIVATE mpiprof_freestanding mpiprof_no_runtime ${CMAKE_DL_LIBS})
target_link_options(mpiprof-force PRIVATE LINKER:--as-needed LINKER:--no-undefined)
