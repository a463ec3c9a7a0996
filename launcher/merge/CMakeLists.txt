option(MPIPROF_MERGE "Build mpiprof-merge, where an MPI library is found" ON)
if(MPIPROF_MERGE)
  find_package(MPI QUIET COMPONENTS C)
endif()
if(NOT MPIPROF_MERGE OR NOT MPI_C_FOUND)
  message(STATUS "mpiprof-merge is not built: it needs MPIPROF_MERGE and an MPI library")
  return()
endif()

add_executable(mpiprof-merge main.cpp merge_processes.cpp)
target_compile_definitions(mpiprof-merge PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_link_libraries(mpiprof-merge PRIVATE mpiprof_commands MPI::MPI_C)
set_target_properties(mpiprof-merge PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
mpiprof_sanitize(mpiprof-merge)

# It belongs to the MPI library of one cluster, so the packages leave this component out.
install(TARGETS mpiprof-merge DESTINATION bin COMPONENT merge)
