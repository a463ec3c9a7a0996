mpiprof_library(container USES loader system LINKS mpiprof_freestanding Threads::Threads)
