option(MPIPROF_LIBPFM "Know each CPU's own events by name, where libpfm4 is installed" ON)
mpiprof_library(counters USES rundir LINKS ${CMAKE_DL_LIBS})

# libpfm4's tables hold 40,000 pointers, which a program linked with it relocates at every start. So it is
# loaded only when a name needs it, from a copy that reaches the nodes with mpiprof's other libraries.
find_path(PFM_INCLUDE_DIR perfmon/pfmlib.h)
find_library(PFM_LIBRARY libpfm.so)
if(MPIPROF_LIBPFM AND PFM_INCLUDE_DIR AND PFM_LIBRARY)
  configure_file(${PFM_LIBRARY} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libmpiprof-pfm.so COPYONLY)
  target_include_directories(mpiprof_counters SYSTEM PRIVATE ${PFM_INCLUDE_DIR})
  target_compile_definitions(mpiprof_counters PRIVATE MPIPROF_HAS_LIBPFM)
else()
  message(STATUS "Without libpfm4: --event takes only the kernel's names")
endif()
# libpfm4 brings a perf_event_attr of its own, so the kernel's header must stay out of that source.
set_source_files_properties(cpu_catalogue.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
