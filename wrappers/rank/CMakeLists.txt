file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(mpiprof-rank ${sources})
target_link_libraries(mpiprof-rank PRIVATE mpiprof_tools mpiprof_watch mpiprof_container mpiprof_patches mpiprof_agent)
# It starts where the loader's variables may be wrong, so it needs nothing but libc.
target_link_options(mpiprof-rank PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed)
