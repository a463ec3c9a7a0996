# All but main is shared with mpiprof-merge.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(mpiprof_commands OBJECT ${sources})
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
