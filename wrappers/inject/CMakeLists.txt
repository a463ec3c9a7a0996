foreach(folder runtime/freestanding runtime/symbol_versions audit crash gperftools loads mpi regions)
  add_subdirectory(${folder})
endforeach()
