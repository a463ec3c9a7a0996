// Where gperftools keeps its samples: two tables of megabytes, which it allocates anew for each part.
#pragma once

namespace mpiprof {

/// Freeing one of them would raise malloc's threshold for mmap, and so change how the program runs.
/// It would also need malloc's lock, which a crashed thread may hold.
void keep_tables_off_the_heap(void* libprofiler);

}  // namespace mpiprof
