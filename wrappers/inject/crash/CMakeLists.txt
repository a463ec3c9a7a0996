# Enters the profiled program, so it uses no C++ runtime and links nothing but libc. It brings its own copy
# of the unwinder and binds at load time, so that a dying process need not call the loader. It starts before
# the other libraries, whose constructors may crash or start threads.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(mpiprof-crash MODULE ${sources})
set_target_properties(mpiprof-crash PROPERTIES CXX_VISIBILITY_PRESET hidden LINKER_LANGUAGE C UNITY_BUILD OFF)
target_compile_options(mpiprof-crash PRIVATE -O2 -fno-exceptions -fno-rtti -fasynchronous-unwind-tables
                       -ftls-model=initial-exec)
target_link_options(mpiprof-crash PRIVATE -static-libgcc LINKER:--as-needed LINKER:--no-undefined LINKER:-z,now
                    LINKER:-z,initfirst
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_libraries(mpiprof-crash PRIVATE ${CMAKE_DL_LIBS})
