# The parts are linked in and hidden, so a user of the library needs none of their dependencies' headers.
add_library(mpiprof-resolver SHARED resolver.cpp)
target_link_libraries(mpiprof-resolver PRIVATE mpiprof_pipeline mpiprof_report mpiprof_symbols)
target_link_options(mpiprof-resolver PRIVATE LINKER:--exclude-libs,ALL)
target_compile_features(mpiprof-resolver PUBLIC cxx_std_17)
set_target_properties(mpiprof-resolver PROPERTIES EXPORT_NAME resolver SOVERSION 0 CXX_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
