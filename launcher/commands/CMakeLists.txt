file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(mpiprof ${sources})
set_source_files_properties(large_blocks.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(mpiprof PRIVATE MPIPROF_VERSION="${PROJECT_VERSION}")
mpiprof_sanitize(mpiprof)

# The commands stand above every other part. All folders are known only when the top level ends.
function(mpiprof_link_commands)
  get_property(parts GLOBAL PROPERTY MPIPROF_PARTS)
  target_link_libraries(mpiprof PRIVATE ${parts} fmt::fmt)
endfunction()
cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR} CALL mpiprof_link_commands)
