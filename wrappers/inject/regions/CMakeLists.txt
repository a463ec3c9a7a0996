# Enters the profiled program, so it uses no C++ runtime and links nothing but libc.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(mpiprof-marks MODULE ${sources})
set_target_properties(mpiprof-marks PROPERTIES CXX_VISIBILITY_PRESET hidden LINKER_LANGUAGE C)
target_compile_options(mpiprof-marks PRIVATE -O2 -fno-exceptions -fno-rtti -fasynchronous-unwind-tables
                       -ftls-model=initial-exec)
target_link_options(mpiprof-marks PRIVATE LINKER:--as-needed LINKER:--no-undefined
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/wrappers/inject/crash/exports.map)
target_link_libraries(mpiprof-marks PRIVATE ${CMAKE_DL_LIBS})

# What programs compile against. It lies in the build tree as in an installation.
add_library(mpiprof-regions INTERFACE)
set_target_properties(mpiprof-regions PROPERTIES EXPORT_NAME regions)
foreach(file regions.h regions.f90)
  configure_file(${file} ${PROJECT_BINARY_DIR}/include/mpiprof/${file} COPYONLY)
endforeach()
