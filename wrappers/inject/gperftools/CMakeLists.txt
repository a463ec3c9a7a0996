# Enters the profiled program, so it uses no C++ runtime and links nothing but libc. It binds at load time,
# so that a dying process need not call the loader.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(mpiprof-gperftools MODULE ${sources} ../crash/interposed.cpp)
set_target_properties(mpiprof-gperftools PROPERTIES CXX_VISIBILITY_PRESET hidden LINKER_LANGUAGE C)
target_compile_options(mpiprof-gperftools PRIVATE -O2 -fno-exceptions -fno-rtti -fasynchronous-unwind-tables
                       -ftls-model=initial-exec)
target_link_options(mpiprof-gperftools PRIVATE LINKER:--as-needed LINKER:--no-undefined LINKER:-z,now
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/wrappers/inject/crash/exports.map)
target_link_libraries(mpiprof-gperftools PRIVATE ${CMAKE_DL_LIBS})
