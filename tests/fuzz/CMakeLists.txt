# One libFuzzer program for each file here: elf/symbols.cpp is fuzz_symbols, linked with mpiprof_elf.
# They exist only in a build that scripts/fuzz has configured.
if(NOT MPIPROF_SANITIZE MATCHES fuzzer-no-link)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME part)
  add_executable(fuzz_${name} ${source})
  target_link_libraries(fuzz_${name} PRIVATE mpiprof_${part})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  mpiprof_sanitize(fuzz_${name})
endforeach()
