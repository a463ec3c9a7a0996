# Lets the libraries that enter the program load in a container whose glibc is older than the build's.
#
# glibc 2.34 moved the dl and pthread functions into libc, and gave them new symbol versions with no
# change in what they do. The linker picks those. Here each call goes to the first version instead, which
# every glibc has. Where libc lacks the functions, mpiprof-rank preloads libdl. It never preloads libpthread,
# which a program would notice, so the libraries look those functions up at run time.
include(CheckSymbolExists)
check_symbol_exists(pthread_create pthread.h MPIPROF_LIBC_HAS_THREADS)
if(NOT MPIPROF_LIBC_HAS_THREADS)
  return()
endif()

set(moved_functions dlerror dlopen dlsym)

# One object for each function, so that a library imports only what it calls.
add_library(mpiprof_old_symbols STATIC)
set_target_properties(mpiprof_old_symbols PROPERTIES UNITY_BUILD OFF)
foreach(function IN LISTS moved_functions)
  set(x86_64_symbol "${function}@GLIBC_2.2.5")
  set(aarch64_symbol "${function}@GLIBC_2.17")
  configure_file(old_symbol.S.in ${function}.S @ONLY)
  target_sources(mpiprof_old_symbols PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${function}.S)
  target_link_options(mpiprof_old_symbols INTERFACE LINKER:--wrap=${function})
endforeach()
