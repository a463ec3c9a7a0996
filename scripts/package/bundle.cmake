# Run by cpack: puts into the tarball every library that mpiprof needs, but for glibc's own.
if(NOT CPACK_GENERATOR STREQUAL "TGZ")
  return()
endif()

set(prefix ${CPACK_TEMPORARY_DIRECTORY})
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${prefix}/bin/mpiprof RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv|util)\\.so")
file(COPY ${libraries} DESTINATION ${prefix}/lib/mpiprof/bundled FOLLOW_SYMLINK_CHAIN)
