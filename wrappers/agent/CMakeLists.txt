mpiprof_library(agent USES loader)

# Like mpiprof-rank, it must start where the loader's variables are wrong, so it needs nothing but libc.
add_executable(mpiprof-errand main.cpp)
target_link_libraries(mpiprof-errand PRIVATE mpiprof_agent)
target_link_options(mpiprof-errand PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed)
mpiprof_sanitize(mpiprof-errand)
