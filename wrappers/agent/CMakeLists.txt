mpiprof_library(agent USES loader tools)

# Like mpiprof-rank, it must start where the loader's variables are wrong, so it needs nothing but libc.
add_executable(mpiprof-agent main.cpp)
target_link_libraries(mpiprof-agent PRIVATE mpiprof_agent)
target_link_options(mpiprof-agent PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed)
mpiprof_sanitize(mpiprof-agent)
