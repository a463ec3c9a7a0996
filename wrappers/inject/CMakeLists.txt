# The code that enters the profiled program. runtime/runtime.hpp is the place to start reading.
#
# libmpiprof-runtime.so is preloaded into every process. Two libraries are apart from it, each for a reason:
#   libmpiprof-audit.so       The loader keeps an auditor in a namespace of its own, where it has no libc.
#   libmpiprof-force.so       It interposes dlopen, which is needed only to force libraries without the auditor.

# mpiprof_injected(TARGET STATIC|OBJECT|MODULE [WITHOUT_LIBC] [SOURCES file...] [LINKS target...] [USES part...])
# Builds the folder's sources, or those given. They use no C++ runtime, and are never sanitized.
# It may include the headers of the parts that it USES, without linking them.
function(mpiprof_injected target kind)
  cmake_parse_arguments(arg WITHOUT_LIBC "" "SOURCES;LINKS;USES" ${ARGN})
  if(NOT arg_SOURCES)
    file(GLOB arg_SOURCES CONFIGURE_DEPENDS *.cpp)
  endif()
  list(TRANSFORM arg_USES PREPEND mpiprof_)
  add_library(${target} ${kind} ${arg_SOURCES})
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE C UNITY_BUILD OFF MPIPROF_USES "${arg_USES}")
  target_compile_options(${target} PRIVATE -O2 -fvisibility=hidden -fno-stack-protector -U_FORTIFY_SOURCE
                         -U_GLIBCXX_ASSERTIONS -fno-exceptions -fno-rtti -fno-threadsafe-statics
                         -fasynchronous-unwind-tables -ftls-model=initial-exec)
  target_link_libraries(${target} PRIVATE ${arg_LINKS})
  if(NOT kind STREQUAL MODULE)
    return()
  endif()
  target_link_options(${target} PRIVATE LINKER:--as-needed LINKER:--no-undefined)
  if(arg_WITHOUT_LIBC)
    target_link_options(${target} PRIVATE -nostdlib)
    return()
  endif()
  # A dying process must not need the loader, so the library binds at load time.
  target_link_options(${target} PRIVATE -static-libgcc LINKER:-z,now
                      LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
  target_link_libraries(${target} PRIVATE $<TARGET_NAME_IF_EXISTS:mpiprof_old_symbols> ${CMAKE_DL_LIBS})
endfunction()

mpiprof_add_subfolders(.)

# It starts before the other libraries, whose constructors may crash or start threads. Reports take the name
# of an MPI call from its symbol table, so it must not be stripped.
mpiprof_injected(mpiprof-runtime MODULE
                 LINKS mpiprof_runtime mpiprof_crash_recorder mpiprof_load_recorder mpiprof_mpi_detours
                       mpiprof_probes mpiprof_region_counting mpiprof_sampler
                       mpiprof_load_log mpiprof_freestanding mpiprof_unwinder_inside)
target_link_options(mpiprof-runtime PRIVATE LINKER:-z,initfirst)
