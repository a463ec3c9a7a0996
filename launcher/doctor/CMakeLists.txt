find_package(nlohmann_json REQUIRED)
mpiprof_library(doctor USES autopsy job text LINKS nlohmann_json::nlohmann_json)
