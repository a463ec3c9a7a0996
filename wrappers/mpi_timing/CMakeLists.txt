# Enters the profiled program, so it uses no C++ runtime and links nothing but libc.
add_library(mpiprof-mpi MODULE call_table.cpp interposers.cpp next_definition.cpp world_size.cpp)
set_target_properties(mpiprof-mpi PROPERTIES CXX_VISIBILITY_PRESET hidden LINKER_LANGUAGE C)
target_compile_options(mpiprof-mpi PRIVATE -O2 -fno-exceptions -fno-rtti -fno-omit-frame-pointer
                       -fasynchronous-unwind-tables -ftls-model=initial-exec)
target_link_options(mpiprof-mpi PRIVATE LINKER:--as-needed LINKER:--no-undefined)
target_link_libraries(mpiprof-mpi PRIVATE ${CMAKE_DL_LIBS})
