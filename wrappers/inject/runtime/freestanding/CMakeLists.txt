# Code that calls no library at all, for the parts that enter the profiled program. It is never sanitized.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(mpiprof_freestanding STATIC ${sources})
set_target_properties(mpiprof_freestanding PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(mpiprof_freestanding PRIVATE mpiprof_no_runtime)

# For whatever links this: nothing that the compiler adds may call libstdc++, or the guards of libc.
add_library(mpiprof_no_runtime INTERFACE)
target_compile_options(mpiprof_no_runtime INTERFACE
                       -O2 -fvisibility=hidden -fno-stack-protector -U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS
                       "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti;-fno-threadsafe-statics>")
