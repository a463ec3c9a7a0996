// A report fills tens of megabytes once, and hops about in them. With small pages, faults and address
// translation take a fifth of its time, and most systems give huge pages only on request.
#pragma once

namespace mpiprof {

/// For the main thread's small blocks. Large ones always get huge pages, from operator new.
void grow_heap_by_huge_pages();

}  // namespace mpiprof
