mpiprof_injected(mpiprof_region_counting OBJECT USES runtime counters)

# What programs compile against. It lies in the build tree as in an installation.
add_library(mpiprof-regions INTERFACE)
set_target_properties(mpiprof-regions PROPERTIES EXPORT_NAME regions)
foreach(file regions.h regions.f90)
  configure_file(${file} ${PROJECT_BINARY_DIR}/include/mpiprof/${file} COPYONLY)
endforeach()
