# What `cmake --install` and `cpack` deliver. No installed file names the prefix, so the tree can move.
set(here ${CMAKE_CURRENT_LIST_DIR})

# lib/mpiprof holds only the libraries that enter the profiled program, and the copy of libpfm4.
install(TARGETS mpiprof mpiprof-rank mpiprof-agent DESTINATION bin)
install(DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} DESTINATION lib FILES_MATCHING PATTERN *.so)

# DT_RPATH and not DT_RUNPATH: it covers indirect dependencies, and the LD_LIBRARY_PATH that a user has set
# for the program does not replace mpiprof's own libraries.
foreach(target mpiprof mpiprof-resolver)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/mpiprof/bundled" INSTALL_RPATH_USE_LINK_PATH ON)
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
endforeach()

include(CMakePackageConfigHelpers)
install(TARGETS mpiprof-resolver EXPORT mpiprof DESTINATION lib INCLUDES DESTINATION include)
install(TARGETS mpiprof-regions EXPORT mpiprof INCLUDES DESTINATION include)
install(FILES resolver/api/resolver.hpp wrappers/inject/regions/regions.h wrappers/inject/regions/regions.f90 DESTINATION include/mpiprof)
install(EXPORT mpiprof NAMESPACE mpiprof:: FILE mpiprof-config.cmake DESTINATION lib/cmake/mpiprof)
write_basic_package_version_file(mpiprof-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/mpiprof-config-version.cmake DESTINATION lib/cmake/mpiprof)

install(CODE "execute_process(COMMAND [[$<TARGET_FILE:mpiprof>]] --manual
              OUTPUT_FILE [[${PROJECT_BINARY_DIR}/mpiprof.1]] COMMAND_ERROR_IS_FATAL ANY)")
install(FILES ${PROJECT_BINARY_DIR}/mpiprof.1 DESTINATION share/man/man1)
install(FILES ${here}/completion.bash DESTINATION share/bash-completion/completions RENAME mpiprof)
install(FILES ${here}/completion.zsh DESTINATION share/zsh/site-functions RENAME _mpiprof)
install(FILES ${here}/modulefile DESTINATION share/modulefiles/mpiprof RENAME ${PROJECT_VERSION})
install(FILES README.md LICENSE DESTINATION share/doc/mpiprof)
install(DIRECTORY docs DESTINATION share/doc/mpiprof)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} mpiprof Unspecified /) # without mpiprof-merge
set(CPACK_PACKAGE_CONTACT "The mpiprof authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "MPI-aware profiler launcher and symbol resolver")
set(CPACK_PACKAGE_DESCRIPTION "Runs each rank of an MPI job under a sampler, perf or valgrind, shows which
libraries the ranks loaded, and turns addresses into names.")
set(CPACK_PACKAGE_FILE_NAME mpiprof-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${here}/bundle.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "linux-perf, valgrind, libdebuginfod1")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "openmpi-bin | mpich, strace")
include(CPack)
