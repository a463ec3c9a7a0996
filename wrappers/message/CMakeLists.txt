# Everything under wrappers/ takes fmt from its headers, since mpiprof-rank may need nothing but libc.
mpiprof_library(message LINKS fmt::fmt-header-only)
