# All but main is shared with mpiprof-merge. As objects, so that operator new is always linked.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(mpiprof_commands OBJECT ${sources})
set_source_files_properties(huge_pages.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -fsized-deallocation)
target_compile_definitions(mpiprof_commands PUBLIC MPIPROF_VERSION="${PROJECT_VERSION}")
mpiprof_sanitize(mpiprof_commands)

add_executable(mpiprof main.cpp)
target_link_libraries(mpiprof PRIVATE mpiprof_commands)
mpiprof_sanitize(mpiprof)

# The commands stand above every other part. All folders are known only when the top level ends.
function(mpiprof_link_commands)
  get_property(parts GLOBAL PROPERTY MPIPROF_PARTS)
  target_link_libraries(mpiprof_commands PUBLIC ${parts} fmt::fmt)
endfunction()
cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR} CALL mpiprof_link_commands)
