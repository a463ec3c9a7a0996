find_package(nlohmann_json REQUIRED)
mpiprof_library(text USES message)
target_link_libraries(mpiprof_text PUBLIC $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
