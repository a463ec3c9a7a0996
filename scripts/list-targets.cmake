# For scripts/check-includes, which adds this file to the project with CMAKE_PROJECT_INCLUDE.
# Writes targets.txt: a line for each target, with its folder, its name, and all that it links or uses.
function(mpiprof_list_targets folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    set(used)
    foreach(property LINK_LIBRARIES INTERFACE_LINK_LIBRARIES MPIPROF_USES)
      get_property(values TARGET ${target} PROPERTY ${property})
      list(APPEND used ${values})
    endforeach()
    file(APPEND ${CMAKE_BINARY_DIR}/targets.txt "${folder}\t${target}\t${used}\n")
  endforeach()
  get_directory_property(subfolders DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(subfolder IN LISTS subfolders)
    mpiprof_list_targets(${subfolder})
  endforeach()
endfunction()

file(WRITE ${CMAKE_BINARY_DIR}/targets.txt "")
# Deferred twice, so that it also runs after the calls that the project itself defers.
cmake_language(DEFER CALL cmake_language DEFER CALL mpiprof_list_targets ${CMAKE_SOURCE_DIR})
