# Enters the profiled program, so it uses no C++ runtime and links nothing but libc. Reports take a call's
# name from this library's symbol table, so it must not be stripped.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(mpiprof-mpi MODULE ${sources})
set_target_properties(mpiprof-mpi PROPERTIES LINKER_LANGUAGE C)
target_compile_options(mpiprof-mpi PRIVATE -fno-omit-frame-pointer -fasynchronous-unwind-tables -ftls-model=initial-exec)
target_link_options(mpiprof-mpi PRIVATE LINKER:--as-needed LINKER:--no-undefined
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/wrappers/inject/crash/exports.map)
target_link_libraries(mpiprof-mpi PRIVATE mpiprof_freestanding mpiprof_no_runtime ${CMAKE_DL_LIBS})
