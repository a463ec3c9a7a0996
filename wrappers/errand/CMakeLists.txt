# Like mpiprof-rank, it must start where the loader's variables are wrong, so it needs nothing but libc.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(mpiprof-errand ${sources})
target_link_libraries(mpiprof-errand PRIVATE mpiprof_ship mpiprof_loader)
target_link_options(mpiprof-errand PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed)
