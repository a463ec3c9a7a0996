"""The MPI libraries under which messages are tested: how to compile for each, and how to start it."""

import functools
import re
from dataclasses import dataclass, field
from pathlib import Path

from harness import MPIPROF, need, run
from peers import peer

# Some of them open network ports.
ONLY_LOOPBACK = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


@dataclass(frozen=True)
class Mpi:
    c: tuple
    fortran: tuple
    launcher: str
    library: Path
    libraries: tuple = ()  # to link, where the compiler does not know them
    env: dict = field(default_factory=dict, hash=False)

    def compile(self, source, *flags):
        """Into the current folder."""
        program = Path(source.stem).absolute()
        compiler = self.c if source.suffix == ".c" else self.fortran
        run(*compiler, "-g", source, *flags, *self.libraries, "-o", program, env=self.env)
        return program

    def profile(self, ranks, *command):
        """Into the folder `run`."""
        return run(*ONLY_LOOPBACK, MPIPROF, "--no-report", "-o", "run", self.launcher, "-n", ranks, *command,
                   env=self.env)

    @functools.cache
    def functions(self):
        return set(re.findall(r" PMPI_(\w+)", run("nm", "-D", "--defined-only", self.library).stdout))


def of_debian(name, library):
    need(f"mpicc.{name}", f"mpif90.{name}")
    path = run("gcc", f"-print-file-name={library}").stdout.strip()
    return Mpi((f"mpicc.{name}",), (f"mpif90.{name}",), f"mpiexec.{name}", Path(path))


def of_conda(name, compiler="mpicc", library="libmpi.so"):
    """Its compilers would look for conda's own gcc."""
    prefix = peer(name)
    env = {"MPICH_CC": "gcc", "OMPI_CC": "gcc", "MPICH_FC": "gfortran", "OMPI_FC": "gfortran"}
    return Mpi((prefix / "bin" / compiler,), (prefix / "bin/mpif90",), prefix / "bin/mpiexec",
               prefix / "lib" / library, (f"-Wl,-rpath,{prefix}/lib",), env)


def of_intel():
    """Its package has no headers, but shares MPICH's ABI."""
    prefix = peer("intelmpi")
    need("mpicc.mpich")
    includes = [word for word in run("mpicc.mpich", "-show").stdout.split() if word.startswith("-I")]
    libraries = (prefix / "lib/libmpifort.so", prefix / "lib/libmpi.so", f"-Wl,-rpath,{prefix}/lib")
    env = {"I_MPI_ROOT": prefix, "I_MPI_FABRICS": "shm", "I_MPI_PIN": "0",
           "PATH": f"{prefix}/bin:/usr/bin:/usr/sbin"}
    return Mpi(("gcc", *includes), ("gfortran", *includes), prefix / "bin/mpiexec", prefix / "lib/libmpi.so",
               libraries, env)


MPIS = {"openmpi4": lambda: of_debian("openmpi", "libmpi.so.40"), "openmpi5": lambda: of_conda("openmpi5"),
        "mpich4": lambda: of_debian("mpich", "libmpich.so"), "mpich5": lambda: of_conda("mpich5"),
        "mpi5-abi": lambda: of_conda("mpich5", "mpicc_abi", "libmpi_abi.so"), "intelmpi": of_intel}
