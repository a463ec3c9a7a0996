# Everything that building mpiprof needs, without root. docs/install.md has the commands.
name: mpiprof-build
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake
  - ninja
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
  - capstone
  - expat
