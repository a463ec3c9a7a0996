"""A Spack recipe for mpiprof. UNTESTED: nobody has run it with Spack yet.

Copy it to packages/mpiprof/package.py of a repository of your own. Then, in mpiprof's folder:

    spack dev-build mpiprof@0.2.0
"""

from spack.package import conflicts, depends_on, license, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Mpiprof(CMakePackage):
    """MPI-aware profiler launcher and symbol resolver."""

    has_code = False  # there is no download: dev-build takes the sources from the working directory

    license("MIT")
    version("0.2.0")

    variant("mpi", default=True, description="Build mpiprof-merge, the only part that links MPI")
    variant("libpfm", default=True, description="Know each CPU's own events by name")
    variant("valgrind", default=True, description="Bring callgrind, cachegrind, memcheck and massif")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.20:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("nlohmann-json", type="build")
    depends_on("boost@1.74: +program_options +filesystem +system")
    depends_on("capstone@5:")  # it decodes x86-64 too, in place of Zydis
    depends_on("elfutils@0.188: +debuginfod")
    depends_on("expat")
    depends_on("fmt@9:")
    depends_on("libarchive")
    depends_on("libdeflate")
    depends_on("libiberty@2.34: +pic")
    depends_on("xz")
    depends_on("zlib-api")
    depends_on("zstd")
    depends_on("libpfm4", when="+libpfm")
    depends_on("mpi", when="+mpi")
    depends_on("valgrind ~mpi", when="+valgrind", type="run")

    conflicts("%gcc@:11")
    conflicts("%clang@:13")
    conflicts("platform=darwin")

    def cmake_args(self) -> list[str]:
        return [
            self.define_from_variant("MPIPROF_MERGE", "mpi"),
            self.define_from_variant("MPIPROF_LIBPFM", "libpfm"),
            self.define("MPIPROF_ZYDIS", False),
        ]
