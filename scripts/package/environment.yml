# Everything that building mpiprof needs, from conda-forge. What is built with it runs on glibc 2.28 and newer.
name: mpiprof-build
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gcc=14
  - gxx=14
  - sysroot_linux-64=2.28
  - binutils
  - cmake
  - ninja
  - ccache
  - pkg-config
  - libboost-devel
  - fmt
  - nlohmann_json
  - elfutils
  - libarchive
  - zstd
  - liblzma-devel
  - libdeflate
  - zlib
  - libcapstone
  - expat
