cmake_minimum_required(VERSION 3.20)
project(mpiprof VERSION 0.2.0 LANGUAGES C CXX ASM)

option(MPIPROF_TESTS "Build the unit tests" OFF)
option(MPIPROF_WERROR "Treat compiler warnings as errors" OFF)
set(MPIPROF_SANITIZE "" CACHE STRING "Sanitizers for everything but the libraries that enter the profiled program")

# Most of the compile time is in the headers that a folder's sources share.
option(CMAKE_UNITY_BUILD "Compile each folder as one source; turn it off for quicker rebuilds" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON) # the parts also go into the resolver's shared library

# The build tree has the layout of an installation: the programs find their parts by relative path.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/mpiprof)
# Otherwise CMake pads the RPATH with empty entries, and the loader takes those for the working directory.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_options(-fno-semantic-interposition -Wall -Wextra -Wconversion -Wshadow -Wno-missing-field-initializers
                    $<$<BOOL:${MPIPROF_WERROR}>:-Werror>)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC 12 sees overlaps in "text" + std::string that are none, and takes a unity build's sources for headers.
  add_compile_options(-Wno-restrict $<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)

function(mpiprof_sanitize target)
  if(MPIPROF_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=${MPIPROF_SANITIZE} -fno-sanitize-recover=all)
    target_link_options(${target} PUBLIC -fsanitize=${MPIPROF_SANITIZE})
  endif()
endfunction()

# mpiprof_library(NAME [USES part...] [LINKS library...])
# Makes the current folder, but for a main.cpp, the static library mpiprof_NAME.
# It may include the headers of the parts that it USES, and of those that they use: scripts/check-includes checks that.
function(mpiprof_library name)
  cmake_parse_arguments(arg "" "" "USES;LINKS" ${ARGN})
  file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp)
  list(REMOVE_ITEM sources main.cpp)
  list(TRANSFORM arg_USES PREPEND mpiprof_)
  add_library(mpiprof_${name} STATIC ${sources})
  target_link_libraries(mpiprof_${name} PUBLIC ${arg_USES} PRIVATE ${arg_LINKS})
  set_target_properties(mpiprof_${name} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "${name}/${folder}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  mpiprof_sanitize(mpiprof_${name})
endfunction()

function(mpiprof_add_subfolders parent)
  file(GLOB lists CONFIGURE_DEPENDS ${parent}/*/CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()

mpiprof_add_subfolders(wrappers)
mpiprof_add_subfolders(resolver)
mpiprof_add_subfolders(launcher)

include(scripts/package/install.cmake)

if(MPIPROF_TESTS)
  enable_testing()
  mpiprof_add_subfolders(tests)
endif()
