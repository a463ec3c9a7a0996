# Enters the profiled program, so it links nothing but libc.
file(GLOB sources CONFIGURE_DEPENDS *.cpp *.c *.S)
add_library(mpiprof-preload MODULE ${sources})
set_target_properties(mpiprof-preload PROPERTIES LINKER_LANGUAGE C)
target_link_libraries(mpiprof-preload PRIVATE mpiprof_freestanding mpiprof_no_runtime ${CMAKE_DL_LIBS} Threads::Threads)
target_link_options(mpiprof-preload PRIVATE LINKER:--as-needed LINKER:--no-undefined)
